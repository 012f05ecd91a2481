# A quick upper bound on the k-th key of a list.

cdef enum:
    FEW_GROUPS = 16
    MAX_GUESSES = 8


cdef inline double kth_key_or_above(
    Pairs pairs, Py_ssize_t count, Py_ssize_t k, Scratch scratch
) noexcept nogil:
    """A key that at least k keys do not exceed, and few more. May reorder the list.

    For a small k it is the k-th among the minima of some groups, which are quick to rank.
    """
    if k == 1:
        return extent(pairs.keys, count).low
    if k + k // 2 <= FEW_GROUPS and count <= 3 * FEW_GROUPS:
        return kth_of_groups(pairs.keys, count, k, FEW_GROUPS)
    if k + k // 2 <= SHORT_LIST or count <= SHORT_LIST:
        return kth_of_groups(pairs.keys, count, k, min(round_up(count, PADDING), SHORT_LIST))
    return kth_by_bisection(pairs, count, k, scratch)


cdef inline Py_ssize_t count_at_most(
    const double* keys, Py_ssize_t count, double ceiling
) noexcept nogil:
    cdef Py_ssize_t v, found = 0
    cdef unsigned mask
    for v in range((count + LANES - 1) // LANES):
        mask = mask_at_most(load(keys + v * LANES), fill(ceiling))
        found += count_lanes(mask & first_lanes(count - v * LANES))
    return found


cdef double kth_by_bisection(
    Pairs pairs, Py_ssize_t count, Py_ssize_t k, Scratch scratch
) noexcept nogil:
    """Counting moves nothing, so a few passes beat selecting; ties and outliers defeat it."""
    cdef Extent span = extent(pairs.keys, count)
    cdef Py_ssize_t below, below_low = 0, below_high = count, aim = k + k // 32
    cdef double guess
    for _ in range(MAX_GUESSES):
        if below_high <= k + k // 16 + 2:
            return span.high
        guess = span.low + (span.high - span.low) * (aim + 1 - below_low) / (below_high - below_low)
        below = count_at_most(pairs.keys, count, guess)
        if below >= k:
            span.high, below_high = guess, below
        else:
            span.low, below_low = guess, below
    return select(pairs, count, k, scratch)


cdef inline double kth_of_groups(
    const double* keys, Py_ssize_t count, Py_ssize_t k, Py_ssize_t n_groups
) noexcept nogil:
    cdef double minima[SHORT_LIST + PADDING]
    cdef double ranks[SHORT_LIST + PADDING]
    cdef Reals least, too_high, found = fill(-INFINITY)
    cdef Py_ssize_t v, start
    for v in range(n_groups // LANES):
        least, start = fill(INFINITY), 0
        while start < count:
            least = minimum(load_padded(keys, min(start + v * LANES, count), count), least)
            start += n_groups
        store(&minima[v * LANES], least)
    count_smaller(minima, n_groups, ranks)
    for v in range(n_groups // LANES):
        too_high = if_less(fill(k - 1), load(&ranks[v * LANES]), fill(INFINITY))
        found = maximum(subtract(load(&minima[v * LANES]), too_high), found)
    return max_of_lanes(found)
