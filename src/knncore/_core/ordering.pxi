# Partitioning, selecting and sorting with few unpredictable branches.
# Every list here must be readable for 2 * LANES values past its end.

cdef enum:
    SHORT_LIST = 24 + 24 * (LANES == 8)  # counting ranks beats partitioning up to here
    PADDING = 2 * LANES
    MAX_PARTITIONS = 64  # deeper than this the pivots are failing, and the heap takes over

cdef struct Scratch:
    double* values  # room for the list
    uint8_t* masks  # one for each vector of the list


cdef inline Py_ssize_t partition_column(
    Number* column, Py_ssize_t count, Scratch scratch
) noexcept nogil:
    """Move the values that scratch.masks marks to the front, in order, and return how many."""
    cdef Number* rest = <Number*>scratch.values
    cdef Py_ssize_t i, front = 0, whole = count // LANES
    cdef unsigned mask
    cdef Reals vector
    cdef Number value
    for i in range(whole):
        vector, mask = load(column + i * LANES), scratch.masks[i]
        store(rest + i * LANES - front, compress(vector, mask ^ ALL_LANES))
        store(column + front, compress(vector, mask))
        front += count_lanes(mask)
    for i in range(whole * LANES, count):
        value = column[i]
        rest[i - front] = column[front] = value
        front += (scratch.masks[whole] >> (i - whole * LANES)) & 1
    memcpy(column + front, rest, (count - front) * sizeof(Number))
    return front


cdef Py_ssize_t partition(Pairs pairs, Py_ssize_t count, Scratch scratch) noexcept nogil:
    """Split around the median of three, which goes to the front part; return that part's size."""
    cdef Py_ssize_t i, first = count // 4, pivot = count // 2, last = count - count // 4
    if comes_before(pairs, last, first):
        first, last = last, first
    if comes_before(pairs, pivot, first):
        pivot = first
    if comes_before(pairs, last, pivot):
        pivot = last
    cdef Reals key = fill(pairs.keys[pivot]), row = fill(pairs.rows[pivot]), keys
    for i in range((count + LANES - 1) // LANES):
        keys = load(pairs.keys + i * LANES)
        scratch.masks[i] = mask_at_most(keys, key) & (
            ~mask_at_most(key, keys) | mask_at_most(load(pairs.rows + i * LANES), row)
        )
    partition_column(pairs.keys, count, scratch)
    return partition_column(pairs.rows, count, scratch)


cdef inline void count_smaller(const double* keys, Py_ssize_t count, double* ranks) noexcept nogil:
    cdef Reals left, right, left_rank, right_rank, key, one = fill(1)
    cdef Py_ssize_t j, i = 0
    while i < count:
        left, right = load(keys + i), load(keys + i + LANES)
        left_rank = right_rank = fill(0)
        for j in range(count):
            key = fill(keys[j])
            left_rank = add(left_rank, if_less(key, left, one))
            right_rank = add(right_rank, if_less(key, right, one))
        store(ranks + i, left_rank)
        store(ranks + i + LANES, right_rank)
        i += 2 * LANES


cdef void sort_short(Pairs pairs, Py_ssize_t count) noexcept nogil:
    cdef double ranks[SHORT_LIST + PADDING]
    cdef double keys[SHORT_LIST + PADDING]
    cdef double rows[SHORT_LIST + PADDING]
    cdef double untied[SHORT_LIST + PADDING]
    cdef Py_ssize_t i
    cdef Reals row, rank
    count_smaller(pairs.keys, count, ranks)
    for i in range(round_up(count, PADDING) // LANES):
        row, rank = load(pairs.rows + i * LANES), load(&ranks[i * LANES])
        store(&keys[i * LANES], load(pairs.keys + i * LANES))
        store(&rows[i * LANES], row)
        store(&untied[i * LANES], add(multiply(rank, fill(2.0 ** 31)), row))
    cdef uint64_t seen = 0
    for i in range(count):
        seen |= 1ULL << <int>ranks[i]
    if seen != (1ULL << count) - 1:  # equal keys share a rank, and the row number settles it
        count_smaller(untied, count, ranks)
    for i in range(count):
        put(pairs, <Py_ssize_t>ranks[i], keys[i], rows[i])


cdef void sort(Pairs pairs, Py_ssize_t count, Scratch scratch, int depth) noexcept nogil:
    cdef Py_ssize_t front
    if count <= SHORT_LIST:
        sort_short(pairs, count)
    elif depth == MAX_PARTITIONS:
        heap_sort(pairs, count)
    else:
        front = partition(pairs, count, scratch)
        sort(pairs, front, scratch, depth + 1)
        sort(skip(pairs, front), count - front, scratch, depth + 1)


cdef double select(Pairs pairs, Py_ssize_t count, Py_ssize_t k, Scratch scratch) noexcept nogil:
    """Move the k first candidates to the front, and return the key of the k-th."""
    cdef Py_ssize_t front
    cdef int depth = 0
    while count > SHORT_LIST // 2 and depth < MAX_PARTITIONS:
        front = partition(pairs, count, scratch)
        if k <= front:
            count = front
        else:
            pairs, count, k = skip(pairs, front), count - front, k - front
        depth += 1
    sort(pairs, count, scratch, depth)
    return pairs.keys[k - 1]


cdef inline double kth_key(
    Pairs pairs, Py_ssize_t count, Py_ssize_t k, Scratch scratch
) noexcept nogil:
    """The k-th smallest key. May reorder the list, and overwrites the padding after it."""
    cdef double ranks[SHORT_LIST + PADDING]
    cdef Reals too_high, found = fill(-INFINITY)
    cdef Py_ssize_t i
    if k == 1:
        return extent(pairs.keys, count).low
    if count > SHORT_LIST:
        return select(pairs, count, k, scratch)
    store(pairs.keys + count, fill(INFINITY))
    count_smaller(pairs.keys, count, ranks)
    for i in range((count + LANES - 1) // LANES):
        too_high = if_less(fill(k - 1), load(&ranks[i * LANES]), fill(INFINITY))
        found = maximum(subtract(load(pairs.keys + i * LANES), too_high), found)
    return max_of_lanes(found)
