# Reading dense rows of any storage type as float64, one by one or side by side.

cdef enum:
    # Distances are computed for a strip of rows at a time, one row per lane.
    STRIP_VECTORS = 4 - 2 * (LANES == 8)
    STRIP = STRIP_VECTORS * LANES

cdef struct Span:
    Py_ssize_t start, count

cdef struct Extent:
    double low
    double high


@cython.final
cdef class Rows:
    """A C-ordered, aligned matrix of uint8, float32 or float64, in native byte order."""

    cdef Py_buffer view
    cdef Py_ssize_t count, width

    def __cinit__(self, matrix):
        PyObject_GetBuffer(matrix, &self.view, PyBUF_C_CONTIGUOUS | PyBUF_FORMAT)
        if self.view.ndim != 2 or self.view.format[strlen(self.view.format) - 1] not in b"Bfd":
            raise TypeError("Rows must be a matrix of uint8, float32 or float64.")
        self.count, self.width = self.view.shape[0], self.view.shape[1]

    def __dealloc__(self):
        PyBuffer_Release(&self.view)

    cdef inline const char* address(self, Py_ssize_t row) noexcept nogil:
        return <const char*>self.view.buf + row * self.width * self.view.itemsize

    cdef inline void fetch(self, Py_ssize_t row) noexcept nogil:
        """Start loading a row that will soon be read; the hardware follows on in a long one."""
        cdef Py_ssize_t line, size = min(self.width * self.view.itemsize, 64 * CACHE_LINE)
        for line in range(size // CACHE_LINE + 1):
            prefetch(self.address(row) + line * CACHE_LINE)

    cdef inline void read(self, Py_ssize_t row, double* out) noexcept nogil:
        if self.view.itemsize == 8:
            widen(<const double*>self.address(row), self.width, out)
        elif self.view.itemsize == 4:
            widen(<const float*>self.address(row), self.width, out)
        else:
            widen(<const uint8_t*>self.address(row), self.width, out)

    cdef inline void read_lanes(self, const int32_t* ids, double* strip) noexcept nogil:
        if self.view.itemsize == 8:
            interleave(<const double*>self.view.buf, self.width, ids, strip)
        elif self.view.itemsize == 4:
            interleave(<const float*>self.view.buf, self.width, ids, strip)
        else:
            interleave(<const uint8_t*>self.view.buf, self.width, ids, strip)


cdef inline void widen(const Number* row, Py_ssize_t width, double* out) noexcept nogil:
    cdef Py_ssize_t j = 0
    while j + LANES <= width:
        store(out + j, load(row + j))
        j += LANES
    while j < width:
        out[j] = row[j]
        j += 1


cdef void interleave(
    const Number* matrix, Py_ssize_t width, const int32_t* ids, double* strip
) noexcept nogil:
    """Put feature j of LANES rows side by side at strip[j * STRIP]."""
    cdef const Number* rows[LANES]
    cdef Reals square[LANES]
    cdef Py_ssize_t block, j, lane
    for lane in range(LANES):
        rows[lane] = matrix + ids[lane] * width
    if width < LANES:
        for j in range(width):
            for lane in range(LANES):
                strip[j * STRIP + lane] = rows[lane][j]
        return
    for block in range((width + LANES - 1) // LANES):
        j = min(block * LANES, width - LANES)  # the last square overlaps the one before
        for lane in range(LANES):
            square[lane] = load(rows[lane] + j)
        transpose(square)
        for lane in range(LANES):
            store(strip + (j + lane) * STRIP, square[lane])


cdef inline Extent extent(const Number* values, Py_ssize_t count) noexcept nogil:
    """The least and greatest value, passing over NaN; (inf, -inf) if there is none."""
    cdef Extent found = Extent(INFINITY, -INFINITY)
    cdef Reals low = fill(INFINITY), high = fill(-INFINITY), vector
    cdef Py_ssize_t i
    if count < LANES:
        for i in range(count):
            found = Extent(min(<double>values[i], found.low), max(<double>values[i], found.high))
        return found
    for i in range((count + LANES - 1) // LANES):
        vector = load(values + min(i * LANES, count - LANES))
        low, high = minimum(vector, low), maximum(vector, high)
    return Extent(min_of_lanes(low), max_of_lanes(high))


def value_range(matrix):
    """Return the least and greatest value, passing over NaN, and whether there was a NaN."""
    cdef Rows rows = Rows(matrix)
    cdef Py_ssize_t count = rows.count * rows.width
    cdef Extent found
    cdef bint has_nan = False
    with nogil:
        if rows.view.itemsize == 8:
            found = checked_extent(<const double*>rows.view.buf, count, &has_nan)
        elif rows.view.itemsize == 4:
            found = checked_extent(<const float*>rows.view.buf, count, &has_nan)
        else:
            found = byte_extent(<const uint8_t*>rows.view.buf, count)
    return found.low, found.high, has_nan


cdef inline Extent checked_extent(const Real* values, Py_ssize_t count, bint* has_nan) noexcept nogil:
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
