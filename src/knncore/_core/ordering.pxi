# Partitioning, selecting and sorting with few unpredictable branches.
# Every list here must be readable for PADDING values past its end.

cdef enum:
    SHORT_LIST = 24 + 24 * (LANES == 8)  # counting ranks beats partitioning up to here
    PADDING = 2 * LANES + 2 * (LANES == 1)
    MAX_PARTITIONS = 64  # deeper than this the pivots are failing, and the heap takes over

cdef double[8] LANE_NUMBERS = [0, 1, 2, 3, 4, 5, 6, 7]

cdef struct Scratch:
    double* values  # room for the list, and PADDING more
    uint8_t* masks  # one for each vector of the list


cdef inline Py_ssize_t lanes_of(Number* tag) noexcept nogil:
    return 16 if sizeof(Number) == 4 and WORD_LANES == 16 else LANES


cdef inline unsigned mask_at(Number* tag, const uint8_t* masks, Py_ssize_t i) noexcept nogil:
    return masks[2 * i] | masks[2 * i + 1] << 8 if lanes_of(tag) == 16 else masks[i]


cdef inline void move_lanes(
    Number* source, unsigned mask, Number* target, unsigned other_mask, Number* other_target
) noexcept nogil:
    """Copy some lanes of a vector to one place and some to another, writing whole vectors."""
    cdef Words words
    cdef Reals reals
    if lanes_of(source) == 16:
        words = load_words(<int32_t*>source)
        store_words(<int32_t*>target, compress_words(words, mask))
        store_words(<int32_t*>other_target, compress_words(words, other_mask))
    else:
        reals = load(source)
        store(target, compress(reals, mask))
        store(other_target, compress(reals, other_mask))


cdef inline Py_ssize_t partition_column(
    Number* column, Py_ssize_t count, Scratch scratch
) noexcept nogil:
    """Move the values that scratch.masks marks to the front, and return how many there are.

    Nothing is written past the column's end, where another thread may be at work. So the last,
    partial vector goes to the scratch first, with its marked values ahead of all that is unmarked.
    """
    cdef Number* moved = <Number*>scratch.values
    cdef Py_ssize_t i, lanes = lanes_of(column), whole = count // lanes, front = 0
    cdef unsigned every = (1u << lanes) - 1, tail = (1u << (count - whole * lanes)) - 1
    cdef unsigned mask = mask_at(column, scratch.masks, whole) & tail
    cdef Py_ssize_t late = count_lanes(mask)
    cdef Number* rest = moved + (count - whole * lanes)
    move_lanes(column + whole * lanes, mask, moved, mask ^ tail, moved + late)
    for i in range(whole):
        mask = mask_at(column, scratch.masks, i)
        move_lanes(column + i * lanes, mask, column + front, mask ^ every, rest + i * lanes - front)
        front += count_lanes(mask)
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
    while i < count:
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


cdef void sort_short(Pairs pairs, Py_ssize_t count) noexcept nogil:
    cdef double ranks[SHORT_LIST + PADDING]
    cdef double keys[SHORT_LIST + PADDING]
    cdef double rows[SHORT_LIST + PADDING]
    cdef double untied[SHORT_LIST + PADDING]
    cdef Py_ssize_t i, padded = round_up(count, PADDING)
    cdef Reals rank
    for i in range(padded // LANES):
        store(&keys[i * LANES], load_padded(pairs.keys, i * LANES, count))
        store(&rows[i * LANES], load(pairs.rows + i * LANES))
    count_smaller(keys, count, ranks)
    if place(pairs, count, ranks, keys, rows):
        return
    for i in range(padded // LANES):  # equal keys share a rank, and the row number settles it
        rank = multiply(load(&ranks[i * LANES]), fill(2.0 ** 31))
        store(&untied[i * LANES], add(rank, load(&rows[i * LANES])))
        store(&untied[i * LANES], load_padded(untied, i * LANES, count))
    count_smaller(untied, count, ranks)
    place(pairs, count, ranks, keys, rows)


cdef inline bint place(
    Pairs pairs, Py_ssize_t count, const double* ranks, const double* keys, const double* rows
) noexcept nogil:
    """Put each candidate at its rank, and say whether the ranks all differ."""
    cdef Py_ssize_t i, rank, total = 0
    for i in range(count):
        rank = <Py_ssize_t>ranks[i]
        put(pairs, rank, keys[i], rows[i])
        total += rank
    return 2 * total == count * (count - 1)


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
    """The k-th smallest key. May reorder the list."""
    cdef double ranks[SHORT_LIST + PADDING]
    cdef double keys[SHORT_LIST + PADDING]
    cdef Reals too_high, found = fill(-INFINITY)
    cdef Py_ssize_t i
    if k == 1:
        return extent(pairs.keys, count).low
    if count > SHORT_LIST:
        return select(pairs, count, k, scratch)
    for i in range(round_up(count, PADDING) // LANES):
        store(&keys[i * LANES], load_padded(pairs.keys, i * LANES, count))
    count_smaller(keys, count, ranks)
    for i in range((count + LANES - 1) // LANES):
        too_high = if_less(fill(k - 1), load(&ranks[i * LANES]), fill(INFINITY))
        found = maximum(subtract(load(&keys[i * LANES]), too_high), found)
    return max_of_lanes(found)
