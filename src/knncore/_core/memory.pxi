# Working memory that is freed with its owner, however a call ends.

cdef enum:
    MAX_ALLOCATIONS = 12
    HUGE_PAGE = 2 << 20


cdef int out_of_memory(size_t n_bytes) except -1 with gil:
    raise MemoryError(f"Unable to allocate {n_bytes:,} bytes for a neighbour search.")


cdef class Arena:
    cdef void* blocks[MAX_ALLOCATIONS]
    cdef int n_blocks

    def __dealloc__(self):
        for i in range(self.n_blocks):
            free(self.blocks[i])

    cdef void* allocate(self, size_t n_bytes) except NULL nogil:
        """Zeroed memory that starts on a cache line, and has a spare line after its end."""
        cdef void* block = NULL
        if self.n_blocks < MAX_ALLOCATIONS:
            block = calloc(n_bytes + 2 * CACHE_LINE, 1)
        if block == NULL:
            out_of_memory(n_bytes)
        self.blocks[self.n_blocks] = block
        self.n_blocks += 1
        return <char*>block + (-<size_t>block) % CACHE_LINE

    cdef inline double* doubles(self, size_t count) except NULL nogil:
        return <double*>self.allocate(count * sizeof(double))


cpdef lasting_bytes(size_t n_bytes):
    """Return a uint8 array that starts on a cache line, and has a spare line after its end.

    First touching a huge page costs a fraction of what its small pages would. NumPy asks for them
    in a large array, and is granted those that lie wholly inside it. Under three pages, the padding
    that aligns one would be too large a share.
    """
    cdef size_t alignment = HUGE_PAGE if n_bytes >= 3 * HUGE_PAGE else CACHE_LINE
    array = np.empty(n_bytes + CACHE_LINE + alignment, np.uint8)
    cdef size_t start = (-<size_t>address_of(array)) % alignment
    return array[start:start + n_bytes]


cdef void* address_of(array) except NULL:
    """The start of an array's values, found in a third of the time that a memoryview takes."""
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, PyBUF_C_CONTIGUOUS)
    cdef void* start = view.buf
    PyBuffer_Release(&view)
    return start


cdef class Buffer:
    cdef object array
    cdef void* data

    def __cinit__(self, size_t n_bytes):
        self.array = lasting_bytes(n_bytes)
        self.data = address_of(self.array)
