# Checking and narrowing the values of training rows as they are copied.

def value_range(matrix):
    """Return the least and greatest value, passing over NaN, and whether there was a NaN."""
    cdef Rows rows = Rows(matrix)
    cdef Py_ssize_t count = rows.count * rows.width
    cdef Extent found
    cdef bint has_nan = False
    with nogil:
        if rows.view.itemsize == 8:
            found = float_extent(<const double*>rows.view.buf, count, &has_nan)
        elif rows.view.itemsize == 4:
            found = float_extent(<const float*>rows.view.buf, count, &has_nan)
        else:
            found = byte_extent(<const uint8_t*>rows.view.buf, count)
    return found.low, found.high, has_nan


cdef inline Extent float_extent(const Real* values, Py_ssize_t count, bint* has_nan) noexcept nogil:
    cdef Py_ssize_t i
    cdef int undefined = 0
    for i in range(count):
        undefined |= values[i] != values[i]
    has_nan[0] = undefined
    return extent(values, count)


cdef inline Extent byte_extent(const uint8_t* values, Py_ssize_t count) noexcept nogil:
    cdef uint8_t low = 255, high = 0
    cdef Py_ssize_t i
    for i in range(count):
        low, high = min(values[i], low), max(values[i], high)
    return Extent(low, high)


def copy_as_bytes(matrix, uint8_t[::1] out):
    """Copy floats that are all whole numbers from 0 to 255, and say whether they were."""
    cdef Rows rows = Rows(matrix)
    cdef bint copied
    with nogil:
        if rows.view.itemsize == 8:
            copied = narrow_to_bytes(<const double*>rows.view.buf, out.shape[0], &out[0])
        else:
            copied = narrow_to_bytes(<const float*>rows.view.buf, out.shape[0], &out[0])
    return copied


cdef inline bint narrow_to_bytes(const Real* values, Py_ssize_t count, uint8_t* out) noexcept nogil:
    """Adding 1.5 * 2 ** (mantissa bits) leaves a small integer in a float's lowest bits."""
    cdef Real shifted, magic = 1.5 * (2.0 ** 23 if Real is float else 2.0 ** 52)
    cdef uint64_t wide_bits = 0
    cdef uint32_t bits = 0
    cdef int differs = 0
    cdef Py_ssize_t i
    for i in range(count):
        shifted = values[i] + magic
        if Real is float:
            memcpy(&bits, &shifted, 4)
        else:
            memcpy(&wide_bits, &shifted, 8)
            bits = <uint32_t>wide_bits
        out[i] = <uint8_t>bits
        differs |= <Real><int32_t>(bits & 255) != values[i]
    return not differs
