# Checking, narrowing and transposing the values of training rows as they are copied.

cdef enum:
    BAND = 32  # columns that are turned together, so that rows are written in whole cache lines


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
    """One pass for both: whole strips are searched for a NaN only if their total is one."""
    cdef Py_ssize_t i, v, whole = count // STRIP * STRIP
    cdef Extent found = extent(values + whole, count - whole)
    cdef Reals vector
    cdef Reals low[STRIP_VECTORS]
    cdef Reals high[STRIP_VECTORS]
    cdef Reals total = fill(0), part
    for v in range(STRIP_VECTORS):
        low[v], high[v] = fill(found.low), fill(found.high)
    for i in range(whole // STRIP):
        for v in range(STRIP_VECTORS):
            vector = load(values + i * STRIP + v * LANES)
            low[v], high[v] = minimum(vector, low[v]), maximum(vector, high[v])
            part = add(part, vector) if v else vector
        total = add(total, part)
    for i in range(whole if mask_at_most(total, total) == ALL_LANES else 0, count):
        has_nan[0] |= values[i] != values[i]
    for v in range(STRIP_VECTORS):
        found = Extent(min(min_of_lanes(low[v]), found.low), max(max_of_lanes(high[v]), found.high))
    return found


cdef inline Extent byte_extent(const uint8_t* values, Py_ssize_t count) noexcept nogil:
    cdef uint8_t low = 255, high = 0
    cdef Py_ssize_t i
    for i in range(count):
        low, high = min(values[i], low), max(values[i], high)
    return Extent(low, high)


def feature_ranges(matrix):
    """Return the least value of each feature, and the greatest."""
    cdef Rows rows = Rows(matrix)
    ranges = np.array([matrix[0], matrix[0]])
    cdef void* ends = address_of(ranges)
    with nogil:
        if rows.view.itemsize == 8:
            stretch_ranges(<double*>ends, <const double*>rows.view.buf, rows.count, rows.width)
        elif rows.view.itemsize == 4:
            stretch_ranges(<float*>ends, <const float*>rows.view.buf, rows.count, rows.width)
        else:
            stretch_ranges(<uint8_t*>ends, <const uint8_t*>rows.view.buf, rows.count, rows.width)
    return ranges.astype(np.float64)


cdef void stretch_ranges(
    Number* ends, const Number* matrix, Py_ssize_t count, Py_ssize_t width
) noexcept nogil:
    cdef Py_ssize_t i, j
    cdef Number value
    for i in range(count):
        for j in range(width):
            value = matrix[i * width + j]
            ends[j], ends[width + j] = min(value, ends[j]), max(value, ends[width + j])


def copy_columns(source, target):
    """Copy to C order an aligned float matrix whose columns are contiguous.

    The target has the same type and shape, and neither side is under LANES.
    """
    cdef Rows rows = Rows(target)
    cdef Py_buffer view
    cdef Py_ssize_t band
    PyObject_GetBuffer(source, &view, PyBUF_STRIDES)
    with nogil:
        for band in range((rows.width + BAND - 1) // BAND):
            if view.itemsize == 8:
                turn_band(<const double*>view.buf, view.strides[1] // 8, rows, band * BAND)
            else:
                turn_band(<const float*>view.buf, view.strides[1] // 4, rows, band * BAND)
    PyBuffer_Release(&view)


cdef void turn_band(
    const Real* columns, Py_ssize_t stride, Rows rows, Py_ssize_t first
) noexcept nogil:
    """No hardware foresees so many short stretches, so a square fetches its like in the next band.

    After the last band comes the first one of the caller's next rows.
    """
    cdef Real* out = <Real*>rows.view.buf
    cdef Py_ssize_t part, group, lane, row, column, count = rows.count, width = rows.width
    cdef Py_ssize_t ahead = BAND * stride if first + BAND < width else count - first * stride
    cdef Reals square[LANES]
    for part in range((count + LANES - 1) // LANES):
        row = min(part * LANES, count - LANES)  # the last squares overlap those before
        for group in range((min(width - first, <Py_ssize_t>BAND) + LANES - 1) // LANES):
            column = min(first + group * LANES, width - LANES)
            for lane in range(LANES):
                square[lane] = load(columns + (column + lane) * stride + row)
                prefetch_far(columns + (column + lane) * stride + row + ahead)
            transpose(square)
            for lane in range(LANES):
                store(out + (row + lane) * width + column, square[lane])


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
