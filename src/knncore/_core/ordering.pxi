# Selecting and sorting with few unpredictable branches.
# Every list here must be readable for PADDING values past its end.

cdef enum:
    SHORT_LIST = 24 + 24 * (LANES == 8)  # counting ranks beats partitioning up to here
    PADDING = 2 * LANES + 2 * (LANES == 1)
    MAX_PARTITIONS = 64  # deeper than this the pivots are failing, and the heap takes over

cdef double[8] LANE_NUMBERS = [0, 1, 2, 3, 4, 5, 6, 7]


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
    cdef Py_ssize_t front = 0
    cdef unsigned mask
    for i in range(count // LANES + 1):
        keys = load(pairs.keys + i * LANES)
        mask = mask_at_most(keys, key) & (
            ~mask_at_most(key, keys) | mask_at_most(load(pairs.rows + i * LANES), row)
        )
        scratch.masks[i], front = mask, front + count_lanes(mask)
    front = end_marks(scratch.masks, count, front)
    cdef Swaps swaps = plan_swaps(scratch, count, front)
    apply_swaps(pairs.keys, swaps)
    apply_swaps(pairs.rows, swaps)
    return front


cdef inline void count_smaller(const double* keys, Py_ssize_t count, double* ranks) noexcept nogil:
    """Rank keys that are padded with inf."""
    cdef Reals left, right, left_rank, right_rank, key, zero = fill(2.0 ** 52)
    cdef Py_ssize_t j, four, i = 0
    while i < round_up(count, PADDING):
        left, right = load(keys + i), load(keys + i + LANES)
        left_rank = right_rank = zero
        for four in range((count + 3) // 4):
            for j in range(4):
                key = fill(keys[4 * four + j])
                left_rank = count_if_less(key, left, left_rank)
                right_rank = count_if_less(key, right, right_rank)
        store(ranks + i, subtract(left_rank, zero))
        store(ranks + i + LANES, subtract(right_rank, zero))
        i += 2 * LANES


cdef inline Reals load_padded(const double* keys, Py_ssize_t i, Py_ssize_t count) noexcept nogil:
    """The vector at i, with inf past the end of the list."""
    cdef Reals last = fill(count - i - 0.5), lanes = load(&LANE_NUMBERS[0])
    return add(if_less(lanes, last, load(keys + i)), if_less(last, lanes, fill(INFINITY)))


cdef inline bint ascends(const double* keys, Py_ssize_t count, bint may_tie) noexcept nogil:
    """Whether each key is above the one before, or may be equal to it and is."""
    cdef Py_ssize_t i = 1
    cdef Reals before, after
    cdef unsigned faults
    while i < count:
        before, after = load(keys + i - 1), load(keys + i)
        faults = ~mask_at_most(before, after) if may_tie else mask_at_most(after, before)
        if faults & first_lanes(count - i):
            return False
        i += LANES
    return True


cdef void sort_short(Pairs pairs, Py_ssize_t count) noexcept nogil:
    cdef double ranks[SHORT_LIST + PADDING]
    cdef double keys[SHORT_LIST + PADDING]
    cdef double rows[SHORT_LIST + PADDING]
    cdef double untied[SHORT_LIST + PADDING]
    cdef Py_ssize_t i, padded = round_up(count, PADDING)
    cdef Reals rank, total = fill(0)
    for i in range(padded // LANES):
        store(&keys[i * LANES], load_padded(pairs.keys, i * LANES, count))
        store(&rows[i * LANES], load(pairs.rows + i * LANES))
    count_smaller(keys, count, ranks)
    for i in range(padded // LANES):
        total = add(total, load(&ranks[i * LANES]))
    if sum_of_lanes(total) != count * (count - 1) // 2 + (padded - count) * count:
        for i in range(padded // LANES):  # equal keys share a rank, and the row number settles it
            rank = multiply(load(&ranks[i * LANES]), fill(2.0 ** 31))
            store(&untied[i * LANES], add(rank, load(&rows[i * LANES])))
            store(&untied[i * LANES], load_padded(untied, i * LANES, count))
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
