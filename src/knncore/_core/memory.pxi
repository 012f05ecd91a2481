# Working memory that is freed with its owner, however a call ends.

cdef enum:
    MAX_ALLOCATIONS = 12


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


cdef class Buffer:
    """Lasting memory from NumPy, which asks for huge pages, aligned and padded like an Arena's."""

    cdef object array
    cdef void* data

    def __cinit__(self, size_t n_bytes):
        self.array = np.empty(n_bytes + 2 * CACHE_LINE, np.uint8)
        cdef uint8_t[::1] view = self.array
        self.data = &view[0] + (-<size_t>&view[0]) % CACHE_LINE
