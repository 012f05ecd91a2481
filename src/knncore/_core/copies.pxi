# Equal rows. An engine indexes only the first of each group; next_copy chains the others.

cdef enum:
    LINK_AHEAD = 16  # rows between fetching a slot, fetching its row, and comparing with it


cdef inline uint64_t short_word(const char* start, Py_ssize_t size) noexcept nogil:
    """A number that tells apart any two strings of this size, which is under 8."""
    if size >= 4:
        return <uint64_t><uint32_t>read_word(start) << 32 | <uint32_t>read_word(start + size - 4)
    return <uint8_t>start[0] << 16 | <uint8_t>start[size // 2] << 8 | <uint8_t>start[size - 1]


cdef inline uint64_t hash_bytes(const char* start, Py_ssize_t size) noexcept nogil:
    cdef uint64_t word, state = 0, multiplier = 0x9E3779B97F4A7C15ULL  # 2^64 / golden ratio
    cdef Py_ssize_t i
    for i in range(size // 8):
        memcpy(&word, start + 8 * i, 8)
        word = (word ^ word >> 29 ^ i) * multiplier
        state = (state << 23 | state >> 41) + (word ^ word >> 32)
    if size % 8:
        state = (state + short_word(start + size // 8 * 8, size % 8)) * multiplier
    return (state ^ (state >> 32)) * multiplier


cdef inline bint are_equal(const char* row, const char* other, Py_ssize_t size) noexcept nogil:
    if size < 8:
        return short_word(row, size) == short_word(other, size)
    return not memcmp(row, other, size)


def hash_rows(matrix, uint32_t[::1] slots, uint64_t n_slots):
    """Fill in where each row belongs in a hash table."""
    cdef Rows rows = Rows(matrix)
    cdef Py_ssize_t row, size = rows.width * rows.view.itemsize
    with nogil:
        for row in range(rows.count):
            slots[row] = (hash_bytes(rows.address(row), size) >> 32) * n_slots >> 32


def link_copies(matrix, int32_t[::1] table, int32_t[::1] links, Py_ssize_t start, Py_ssize_t stop):
    """Enter rows[start:stop] after those before, and return those that copy no earlier row.

    The table holds the last row so far of each group, or -1, and has more slots than there are
    groups. A row's link is at first its slot, and from its turn on its next copy, or -1.
    """
    cdef Rows rows = Rows(matrix)
    cdef const char* values = rows.address(0)
    cdef const uint32_t* slots = <uint32_t*>&links[0]
    cdef Py_ssize_t row, slot, count = 0, size = rows.width * rows.view.itemsize
    firsts = np.empty(stop - start, np.int32)
    cdef int32_t* out = <int32_t*>address_of(firsts)
    with nogil:
        for row in range(start, stop):
            prefetch(&table[slots[min(row + 2 * LINK_AHEAD, stop - 1)]])
            prefetch(values + size * max(table[slots[min(row + LINK_AHEAD, stop - 1)]], 0))
            slot = slots[row]
            while table[slot] >= 0 and not are_equal(
                values + size * table[slot], values + size * row, size
            ):
                slot = slot + 1 if slot + 1 < table.shape[0] else 0
            out[count] = <int32_t>row
            count += table[slot] < 0
            links[row if table[slot] < 0 else table[slot]] = <int32_t>row
            links[row], table[slot] = -1, <int32_t>row
    return firsts[:count]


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
