# Sorting with no branch on the keys: count the smaller ones, and put each at that rank.
# Every list here must be readable for PADDING values past its end.

cdef enum:
    SHORT_LIST = 24 + 24 * (LANES == 8)  # comparing all pairs beats anything else up to here
    RANKED_VECTORS = 4 - 2 * (WORD_LANES == 16)
    RANKED_ROWS = RANKED_VECTORS * WORD_LANES
    SHORT_ROW_LIST = 8 * RANKED_ROWS  # the same for row numbers, which are narrower and never tie
    DEALT_LIST = 1024  # a longer one's piles would outgrow the first-level cache
    HIGHEST_PILE = SHORT_LIST // 2
    PADDING = 2 * LANES + 2 * (LANES == 1)

cdef double[8] LANE_NUMBERS = [0, 1, 2, 3, 4, 5, 6, 7]


cdef inline Reals load_padded(const double* keys, Py_ssize_t i, Py_ssize_t count) noexcept nogil:
    """The vector at i, with inf past the end of the list."""
    cdef Reals last = fill(count - i - 0.5), lanes = load(&LANE_NUMBERS[0])
    return add(if_less(lanes, last, load(keys + i)), if_less(last, lanes, fill(INFINITY)))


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


cdef inline void count_smaller_nearby(
    const double* keys, Py_ssize_t count, Py_ssize_t reach, double* ranks
) noexcept nogil:
    """The same, if keys that are further apart than reach are in order. -inf comes before them."""
    cdef Reals key, behind, ahead, zero = fill(2.0 ** 52)
    cdef Py_ssize_t v, j
    for v in range(round_up(count, PADDING) // LANES):
        key, behind, ahead = load(keys + v * LANES), zero, zero
        for j in range(1, reach + 1):
            behind = count_if_less(load(keys + v * LANES - j), key, behind)
            ahead = count_if_less(load(keys + v * LANES + j), key, ahead)
        key = add(add(subtract(behind, zero), subtract(ahead, zero)),
                  add(load(&LANE_NUMBERS[0]), fill(v * LANES - reach)))
        store(ranks + v * LANES, minimum(key, fill(count)))


cdef inline void rank_keys(
    const double* keys, Py_ssize_t count, Py_ssize_t reach, double* ranks
) noexcept nogil:
    if reach:
        count_smaller_nearby(keys, count, reach, ranks)
    else:
        count_smaller(keys, count, ranks)


cdef inline void put_by_rank(
    Pairs pairs, Pairs copy, Py_ssize_t count, Py_ssize_t reach, double* ranks, double* untied
) noexcept nogil:
    """Sort a padded copy into the list. Its disorder has this reach, or any if that is 0."""
    cdef Py_ssize_t i, padded = round_up(count, PADDING)
    cdef Reals rank, total = fill(0)
    rank_keys(copy.keys, count, reach, ranks)
    for i in range(padded // LANES):
        total = add(total, load(ranks + i * LANES))
    if sum_of_lanes(total) != count * (count - 1) // 2 + (padded - count) * count:
        for i in range(padded // LANES):  # equal keys share a rank, and the row number settles it
            rank = multiply(load(ranks + i * LANES), fill(2.0 ** 31))
            store(untied + i * LANES, add(rank, load(copy.rows + i * LANES)))
            store(untied + i * LANES, load_padded(untied, i * LANES, count))
        rank_keys(untied, count, reach, ranks)
    for i in range(count):
        put(pairs, <Py_ssize_t>ranks[i], copy.keys[i], copy.rows[i])


cdef void sort_short(Pairs pairs, Py_ssize_t count) noexcept nogil:
    cdef double ranks[SHORT_LIST + PADDING]
    cdef double keys[SHORT_LIST + PADDING]
    cdef double rows[SHORT_LIST + PADDING]
    cdef double untied[SHORT_LIST + PADDING]
    cdef Py_ssize_t i
    for i in range(round_up(count, PADDING) // LANES):
        store(&keys[i * LANES], load_padded(pairs.keys, i * LANES, count))
        store(&rows[i * LANES], load(pairs.rows + i * LANES))
    put_by_rank(pairs, Pairs(&keys[0], &rows[0]), count, 0, ranks, untied)


cdef void sort_short_by_row(Pairs pairs, Py_ssize_t count) noexcept nogil:
    cdef int32_t rows[SHORT_ROW_LIST + RANKED_ROWS]
    cdef int32_t ranks[SHORT_ROW_LIST]
    cdef double keys[SHORT_ROW_LIST]
    cdef Words own[RANKED_VECTORS]
    cdef Words below[RANKED_VECTORS]
    cdef Py_ssize_t i, j, v
    for i in range(count):
        keys[i], rows[i] = pairs.keys[i], <int32_t>pairs.rows[i]
    for v in range(RANKED_VECTORS):
        store_words(rows + count + v * WORD_LANES, fill_words(0))
    for i in range((count + RANKED_ROWS - 1) // RANKED_ROWS):
        for v in range(RANKED_VECTORS):
            own[v], below[v] = load_words(rows + i * RANKED_ROWS + v * WORD_LANES), fill_words(0)
        for j in range(count):
            for v in range(RANKED_VECTORS):
                below[v] = count_if_less32(fill_words(rows[j]), own[v], below[v])
        for v in range(RANKED_VECTORS):
            store_words(ranks + i * RANKED_ROWS + v * WORD_LANES, below[v])
    for i in range(count):
        put(pairs, ranks[i], keys[i], rows[i])


cdef inline Py_ssize_t plan_piles(
    const double* keys, Py_ssize_t count, int32_t* piles, int32_t* starts
) noexcept nogil:
    """Cut the keys' range into count equal parts, and return the height of the highest pile.

    Rounding is monotone, so a larger key never goes to an earlier pile.
    """
    cdef Extent span = extent(keys, count)
    cdef double scale = (count - 1) / (span.high - span.low)
    cdef Py_ssize_t i, size, total = 0, highest = 0
    cdef Reals place
    if not 0 < scale < INFINITY:
        return count
    memset(starts, 0, count * sizeof(int32_t))
    for i in range((count + LANES - 1) // LANES):
        place = multiply(subtract(load(keys + i * LANES), fill(span.low)), fill(scale))
        store(piles + i * LANES, minimum(place, fill(count - 1)))
    for i in range(count):
        starts[piles[i]] += 1
    for i in range(count):
        size = starts[i]
        starts[i], total, highest = <int32_t>total, total + size, max(size, highest)
    return highest


cdef bint sort_by_dealing(Pairs pairs, Py_ssize_t count) noexcept nogil:
    """Deal keys into piles, which leaves each near its place. Give up if they bunch."""
    cdef double keys[HIGHEST_PILE + DEALT_LIST + PADDING + HIGHEST_PILE]
    cdef double untied[HIGHEST_PILE + DEALT_LIST + PADDING + HIGHEST_PILE]
    cdef double rows[DEALT_LIST + PADDING]
    cdef double ranks[DEALT_LIST + PADDING]
    cdef int32_t piles[DEALT_LIST + LANES]
    cdef int32_t starts[DEALT_LIST]
    cdef Py_ssize_t i, highest = plan_piles(pairs.keys, count, piles, starts)
    cdef Pairs copy = Pairs(&keys[HIGHEST_PILE], &rows[0])
    if highest > HIGHEST_PILE:
        return False
    memset(rows + count, 0, PADDING * sizeof(double))
    for i in range(count):
        put(copy, starts[piles[i]], pairs.keys[i], pairs.rows[i])
        starts[piles[i]] += 1
    for i in range(HIGHEST_PILE):
        keys[i] = untied[i] = -INFINITY
    for i in range(HIGHEST_PILE + PADDING):
        keys[HIGHEST_PILE + count + i] = untied[HIGHEST_PILE + count + i] = INFINITY
    put_by_rank(pairs, copy, count, max(highest - 1, 1), ranks, &untied[HIGHEST_PILE])
    return True
