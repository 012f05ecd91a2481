# Equal rows. An engine indexes only the first of each group; next_copy chains the others.

cdef enum:
    HASH_BATCH = 64  # rows whose table slots are fetched together


cdef inline uint64_t hash_bytes(const char* start, Py_ssize_t size) noexcept nogil:
    cdef uint64_t word, state = 0, multiplier = 0x9E3779B97F4A7C15ULL  # 2^64 / golden ratio
    cdef Py_ssize_t i
    for i in range(size // 8):
        memcpy(&word, start + 8 * i, 8)
        word = (word ^ word >> 29 ^ i) * multiplier
        state = (state << 23 | state >> 41) + (word ^ word >> 32)
    for i in range(size // 8 * 8, size):
        state = (state << 8 | state >> 56) ^ <uint8_t>start[i]
    return (state ^ (state >> 32)) * multiplier


def link_copies(matrix, int32_t[::1] table, int32_t[::1] next_copy, Py_ssize_t start,
                Py_ssize_t stop):
    """Chain rows stop - 1 down to start to their next equal row, or to -1.

    table is a hash table of the lowest row seen so far in each group, with -1 in free slots. It
    has more slots than there are rows.
    """
    cdef Rows rows = Rows(matrix)
    cdef Py_ssize_t i, row, slot, count, size = rows.width * rows.view.itemsize
    cdef uint64_t n_slots = table.shape[0]
    cdef Py_ssize_t slots[HASH_BATCH]
    with nogil:
        while stop > start:
            count = min(stop - start, <Py_ssize_t>HASH_BATCH)
            for i in range(count - 1, -1, -1):  # forwards through memory
                slots[i] = (hash_bytes(rows.address(stop - 1 - i), size) >> 32) * n_slots >> 32
                prefetch(&table[slots[i]])
            for i in range(count):
                prefetch(rows.address(max(table[slots[i]], 0)))
            for i in range(count):
                row, slot = stop - 1 - i, slots[i]
                while table[slot] >= 0 and not rows.are_equal(table[slot], row):
                    slot = slot + 1 if slot + 1 < table.shape[0] else 0
                next_copy[row], table[slot] = table[slot], <int32_t>row
            stop -= count


cdef int add_nearest_copies(
    Job job, Shortlist* shortlist, const int32_t* next_copy
) except -1 nogil:
    """Replace distinct rows, in order of distance, by a list that starts with k first copies."""
    cdef Py_ssize_t i, row, stop, k = shortlist.k, first = shortlist.count, nearer = 0
    cdef double distance = -INFINITY
    cdef bint has_ties = False
    for i in range(first):
        prefetch(next_copy + <Py_ssize_t>shortlist.pairs.rows[i])
    for i in range(first):  # the copies gather after the list
        if shortlist.pairs.keys[i] == distance:
            has_ties = True
        elif shortlist.count - first >= k:
            break
        else:
            distance, nearer = shortlist.pairs.keys[i], shortlist.count - first
        if shortlist.count - first > 2 * k + SHORT_LIST:
            select(skip(shortlist.pairs, first), shortlist.count - first, k, job.scratch)
            shortlist.count = first + k
        job.reserve(shortlist, k)
        row, stop = <Py_ssize_t>shortlist.pairs.rows[i], shortlist.count + k - nearer
        while row >= 0 and shortlist.count < stop:
            offer_one(shortlist, distance, row)
            row = next_copy[row]
    shortlist.count -= first
    memmove(shortlist.pairs.keys, shortlist.pairs.keys + first, shortlist.count * sizeof(double))
    memmove(shortlist.pairs.rows, shortlist.pairs.rows + first, shortlist.count * sizeof(double))
    if has_ties:
        job.sort(shortlist.pairs, shortlist.count)
    return 0


cdef int add_all_copies(Job job, Shortlist* shortlist, const int32_t* next_copy) except -1 nogil:
    """Append every copy of the unsettled candidates, or only count them."""
    cdef Py_ssize_t i, row
    for i in range(shortlist.settled, shortlist.count):
        row = next_copy[<Py_ssize_t>shortlist.pairs.rows[i]]
        while row >= 0:
            if job.counts_only:
                shortlist.tally += 1
            else:
                job.reserve(shortlist, 1)
                offer_one(shortlist, shortlist.pairs.keys[i], row)
            row = next_copy[row]
            job.spend(16)
    return 0
