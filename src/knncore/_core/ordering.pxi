# Partitioning, selecting and sorting with few unpredictable branches.
# Every list here must be readable for PADDING values past its end.

cdef enum:
    SHORT_LIST = 24 + 24 * (LANES == 8)  # counting ranks beats partitioning up to here
    PADDING = 2 * LANES + 2 * (LANES == 1)
    WIDEST_MOVE = LANES << (WORD_LANES >= 8)  # narrower vectors move 32-bit values as float64
    MAX_PARTITIONS = 64  # deeper than this the pivots are failing, and the heap takes over

cdef double[8] LANE_NUMBERS = [0, 1, 2, 3, 4, 5, 6, 7]

cdef struct Scratch:
    double* values  # room for the list, and PADDING more
    uint8_t* masks  # one for each vector of the list


cdef inline int lanes_of(Number* tag) noexcept nogil:
    return <int>WIDEST_MOVE if sizeof(Number) == 4 else <int>LANES


cdef inline unsigned mask_at(const uint8_t* masks, Py_ssize_t start, int lanes) noexcept nogil:
    masks += start >> LANE_BITS
    return masks[0] | masks[1] << LANES if lanes > LANES else masks[0]


cdef inline void move_lanes(const Number* source, unsigned mask, Number* target) noexcept nogil:
    """Copy the masked lanes of a vector. A whole vector is written."""
    if lanes_of(target) > LANES:
        store_words(<int32_t*>target, compress_words(load_words(<const int32_t*>source), mask))
    else:
        store(target, compress(load(source), mask))


cdef inline Py_ssize_t move_tail(
    const Number* tail, unsigned mask, Number* target
) noexcept nogil:
    move_lanes(tail, mask & ((1u << lanes_of(target)) - 1), target)
    if lanes_of(target) < WIDEST_MOVE:
        move_lanes(tail + LANES, mask >> LANES, target + count_lanes(mask & ALL_LANES))
    return count_lanes(mask)


cdef inline Py_ssize_t partition_column(
    Number* column, Py_ssize_t count, Scratch scratch
) noexcept nogil:
    """Move the values that scratch.masks marks to the front, and return how many there are.

    Columns of every type get the same permutation. Nothing is written past the end, where another
    thread may be at work: so the ragged tail goes to the scratch first, marked values ahead.
    """
    cdef Number* moved = <Number*>scratch.values
    cdef int lanes = lanes_of(column)
    cdef Py_ssize_t whole = count & -<Py_ssize_t>WIDEST_MOVE, front = 0, i = 0
    cdef unsigned every = (1u << lanes) - 1, tail = (1u << (count - whole)) - 1
    cdef unsigned mask = mask_at(scratch.masks, whole, WIDEST_MOVE) & tail
    cdef Py_ssize_t late = move_tail(column + whole, mask, moved)
    cdef Number* rest = moved + late + move_tail(column + whole, mask ^ tail, moved + late)
    while i < whole:
        mask = mask_at(scratch.masks, i, lanes)
        move_lanes(column + i, mask ^ every, rest + i - front)
        move_lanes(column + i, mask, column + front)
        front += count_lanes(mask)
        i += lanes
    memcpy(column + front, moved, (count - front) * sizeof(Number))
    return front + late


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
    """Rank keys that are padded with inf."""
    cdef Reals left, right, left_rank, right_rank, key
    cdef Py_ssize_t j, four, i = 0
    while i < round_up(count, PADDING):
        left, right = load(keys + i), load(keys + i + LANES)
        left_rank = right_rank = fill(0)
        for four in range((count + 3) // 4):
            for j in range(4):
                key = fill(keys[4 * four + j])
                left_rank = count_if_less(key, left, left_rank)
                right_rank = count_if_less(key, right, right_rank)
        store(ranks + i, left_rank)
        store(ranks + i + LANES, right_rank)
        i += 2 * LANES


cdef inline Reals load_padded(const double* keys, Py_ssize_t i, Py_ssize_t count) noexcept nogil:
    """The vector at i, with inf past the end of the list."""
    cdef Reals last = fill(count - i - 0.5), lanes = load(&LANE_NUMBERS[0])
    return add(if_less(lanes, last, load(keys + i)), if_less(last, lanes, fill(INFINITY)))


cdef inline bint ascends(const double* keys, Py_ssize_t count) noexcept nogil:
    """Whether each key is above the one before."""
    cdef Py_ssize_t i = 1
    while i < count:
        if mask_at_most(load(keys + i), load(keys + i - 1)) & first_lanes(count - i):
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
