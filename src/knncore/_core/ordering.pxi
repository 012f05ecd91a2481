# Selecting and sorting lists of any length, with few unpredictable branches.

cdef enum:
    MAX_DEALS = 2  # keys that bunch in a list, and in a part of it too, are probably tied
    MAX_PARTITIONS = 64  # deeper than this the pivots are failing, and the heap takes over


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


cdef void sort(
    Pairs pairs, Py_ssize_t count, Scratch scratch, int depth, int n_deals
) noexcept nogil:
    cdef Py_ssize_t front
    cdef bint deals = count <= DEALT_LIST and n_deals
    if count <= SHORT_LIST:
        sort_short(pairs, count)
    elif depth == MAX_PARTITIONS:
        heap_sort(pairs, count)
    elif not (deals and sort_by_dealing(pairs, count)):
        front = partition(pairs, count, scratch)
        sort(pairs, front, scratch, depth + 1, n_deals - deals)
        sort(skip(pairs, front), count - front, scratch, depth + 1, n_deals - deals)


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
    sort(pairs, count, scratch, depth, 0)
    return pairs.keys[k - 1]
