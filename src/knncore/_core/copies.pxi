# Equal rows. An engine indexes only the first of each group; next_copy chains the others.

cdef inline uint64_t hash_bytes(const char* start, Py_ssize_t size) noexcept nogil:
    cdef uint64_t word, state = 0, multiplier = 0x9E3779B97F4A7C15ULL  # 2^64 / golden ratio
    cdef Py_ssize_t i
    for i in range(size // 8):
        memcpy(&word, start + 8 * i, 8)
        state = (state ^ word ^ (word >> 32)) * multiplier
        state ^= state >> 32
    for i in range(size // 8 * 8, size):
        state = (state ^ <uint8_t>start[i]) * multiplier
    return (state ^ (state >> 32)) * multiplier


def link_copies(matrix, int32_t[::1] table, int32_t[::1] next_copy, Py_ssize_t start,
                Py_ssize_t stop):
    """Chain rows stop - 1 down to start to their next equal row, or to -1.

    table is a hash table of the lowest row seen so far in each group, with -1 in free slots. It
    has more slots than there are rows.
    """
    cdef Rows rows = Rows(matrix)
    cdef Py_ssize_t row, slot, size = rows.width * rows.view.itemsize, n_slots = table.shape[0]
    with nogil:
        for row in range(stop - 1, start - 1, -1):
            slot = (hash_bytes(rows.address(row), size) >> 32) * <uint64_t>n_slots >> 32
            while table[slot] >= 0 and memcmp(rows.address(table[slot]), rows.address(row), size):
                slot = slot + 1 if slot + 1 < n_slots else 0
            next_copy[row], table[slot] = table[slot], <int32_t>row


cdef int add_nearest_copies(
    Job job, Shortlist* shortlist, const int32_t* next_copy
) except -1 nogil:
    """Replace a sorted list of distinct rows by the k first among them and their copies."""
    cdef Py_ssize_t i, row, count = shortlist.count
    job.reserve(shortlist, shortlist.k)
    cdef Heap heap = Heap(skip(shortlist.pairs, count), 0, shortlist.k)
    for i in range(count):
        row = <Py_ssize_t>shortlist.pairs.rows[i]
        while row >= 0 and heap_offer(&heap, shortlist.pairs.keys[i], row):
            row = next_copy[row]
    memmove(shortlist.pairs.keys, heap.items.keys, heap.count * sizeof(double))
    memmove(shortlist.pairs.rows, heap.items.rows, heap.count * sizeof(double))
    shortlist.count = heap.count
    sort(shortlist.pairs, heap.count, job.scratch, 0)
    return 0


cdef int add_all_copies(Job job, Shortlist* shortlist, const int32_t* next_copy) except -1 nogil:
    """Append every copy of the unsettled candidates."""
    cdef Py_ssize_t i, row
    for i in range(shortlist.settled, shortlist.count):
        row = next_copy[<Py_ssize_t>shortlist.pairs.rows[i]]
        while row >= 0:
            job.reserve(shortlist, 1)
            offer_one(shortlist, shortlist.pairs.keys[i], row)
            row = next_copy[row]
    return 0
