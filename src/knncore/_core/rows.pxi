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
        fetch_bytes(self.address(row), min(self.width * self.view.itemsize, 16 * CACHE_LINE) + 1)

    cdef inline void read(self, Py_ssize_t row, double* out) noexcept nogil:
        if self.view.itemsize == 8:
            widen(<const double*>self.address(row), self.width, out)
        elif self.view.itemsize == 4:
            widen(<const float*>self.address(row), self.width, out)
        else:
            widen(<const uint8_t*>self.address(row), self.width, out)

    cdef inline void read_lanes(
        self, const int32_t* ids, double* out, Py_ssize_t pitch
    ) noexcept nogil:
        if self.view.itemsize == 8:
            interleave(<const double*>self.view.buf, self.width, ids, out, pitch)
        elif self.view.itemsize == 4:
            interleave(<const float*>self.view.buf, self.width, ids, out, pitch)
        else:
            interleave(<const uint8_t*>self.view.buf, self.width, ids, out, pitch)

    cdef inline void read_picks(
        self, const int32_t* ids, const int32_t* picks, Py_ssize_t count, double* out
    ) noexcept nogil:
        if self.view.itemsize == 8:
            pick(<const double*>self.view.buf, self.width, ids, picks, count, out)
        elif self.view.itemsize == 4:
            pick(<const float*>self.view.buf, self.width, ids, picks, count, out)
        else:
            pick(<const uint8_t*>self.view.buf, self.width, ids, picks, count, out)


cdef inline void fetch_bytes(const void* start, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t line
    for line in range((size + CACHE_LINE - 1) // CACHE_LINE):
        prefetch(<const char*>start + line * CACHE_LINE)


cdef inline void widen(const Number* row, Py_ssize_t width, double* out) noexcept nogil:
    cdef Py_ssize_t j = 0
    while j + LANES <= width:
        store(out + j, load(row + j))
        j += LANES
    while j < width:
        out[j] = row[j]
        j += 1


cdef void interleave(
    const Number* matrix, Py_ssize_t width, const int32_t* ids, double* out, Py_ssize_t pitch
) noexcept nogil:
    """Put feature j of LANES rows side by side at out[j * pitch]."""
    cdef const Number* rows[LANES]
    cdef Number values[LANES]
    cdef Reals square[LANES]
    cdef Py_ssize_t block, j, lane
    for lane in range(LANES):
        rows[lane] = matrix + ids[lane] * width
    if width < LANES:
        for j in range(width):
            for lane in range(LANES):
                values[lane] = rows[lane][j]
            store(out + j * pitch, load(&values[0]))
        return
    for block in range((width + LANES - 1) // LANES):
        j = min(block * LANES, width - LANES)  # the last square overlaps the one before
        for lane in range(LANES):
            square[lane] = load(rows[lane] + j)
        transpose(square)
        for lane in range(LANES):
            store(out + (j + lane) * pitch, square[lane])


cdef void pick(
    const Number* matrix, Py_ssize_t width, const int32_t* ids, const int32_t* picks,
    Py_ssize_t count, double* out,
) noexcept nogil:
    """Put feature picks[j] of LANES rows side by side at out[j * LANES]."""
    cdef Number values[LANES]
    cdef Py_ssize_t j, lane
    for j in range(count):
        for lane in range(LANES):
            values[lane] = matrix[ids[lane] * width + picks[j]]
        store(out + j * LANES, load(&values[0]))


cdef inline void number_lanes(int32_t* ids, Py_ssize_t first, Py_ssize_t stop) noexcept nogil:
    """The LANES numbers from first on, repeating the last one before stop."""
    cdef Py_ssize_t lane
    for lane in range(LANES):
        ids[lane] = <int32_t>min(first + lane, stop - 1)


cdef inline Extent extent(const Number* values, Py_ssize_t count) noexcept nogil:
    """The least and greatest value, passing over NaN; (inf, -inf) if there is none."""
    cdef Extent found = Extent(INFINITY, -INFINITY)
    cdef Reals low = fill(INFINITY), high = fill(-INFINITY), vector
    cdef Py_ssize_t i
    if count < LANES:
        for i in range(count):
            found = Extent(min(found.low, <double>values[i]), max(found.high, <double>values[i]))
        return found
    for i in range((count + LANES - 1) // LANES):
        vector = load(values + min(i * LANES, count - LANES))
        low, high = minimum(vector, low), maximum(vector, high)
    return Extent(min_of_lanes(low), max_of_lanes(high))
