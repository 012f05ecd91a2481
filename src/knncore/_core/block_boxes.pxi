# Boxes around the leading features of each block's codes, and around groups of blocks.
#
# As in the tree, node 1 is the root, node n has children 2n and 2n + 1, and the blocks are leaves.

cdef struct Boxes:
    Norm norm
    Py_ssize_t width  # 0 if there are no boxes
    float* ends  # [node][feature][low, high]

cdef struct Hull:
    # A box in the making, apart for each lane.
    Reals low[MAX_BOX_WIDTH]
    Reals high[MAX_BOX_WIDTH]


cdef inline void open_hull(Hull* hull, Py_ssize_t width) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(width):
        hull.low[j], hull.high[j] = fill(INFINITY), fill(-INFINITY)


cdef inline void grow_hull(
    Hull* hull, Py_ssize_t width, const Codes* codes, Reals spoiler
) noexcept nogil:
    """Take in the codes whose spoiler is 0, and pass over those where it is NaN."""
    cdef Py_ssize_t j
    cdef Reals values
    for j in range(width):
        values = add(load(&codes.leading[j][0]), spoiler)
        hull.low[j], hull.high[j] = minimum(values, hull.low[j]), maximum(values, hull.high[j])


cdef inline void set_box(Boxes* boxes, Py_ssize_t node, const Hull* hull) noexcept nogil:
    cdef float* ends = boxes.ends + 2 * node * boxes.width
    cdef Py_ssize_t j
    for j in range(boxes.width):
        ends[2 * j], ends[2 * j + 1] = min_of_lanes(hull.low[j]), max_of_lanes(hull.high[j])


cdef void box_groups(Boxes* boxes, Py_ssize_t n_blocks) noexcept nogil:
    cdef Py_ssize_t node, j, size = 2 * boxes.width
    cdef float left, right
    for node in range(n_blocks - 1, 0, -1):
        for j in range(size):
            left, right = boxes.ends[2 * node * size + j], boxes.ends[(2 * node + 1) * size + j]
            boxes.ends[node * size + j] = max(left, right) if j % 2 else min(left, right)


cdef inline uint64_t near_box_under(
    PlainTerm* term, const float* ends, Py_ssize_t width, const float* codes, const float* limits,
    uint64_t asked,
) noexcept nogil:
    cdef Singles score
    cdef Py_ssize_t j, start
    cdef uint64_t mask = 0, left = asked
    while left:
        start = lowest_bit(left) & -WORD_LANES
        left &= ~(first_bits(WORD_LANES) << start)
        score = fill_singles(0)
        for j in range(width):
            score = grow_score(term, score, gap_to_range(
                load_singles(codes + j * MAX_BATCH + start), ends[2 * j], ends[2 * j + 1]
            ))
        mask |= <uint64_t>mask_below(score, load_singles(limits + start)) << start
    return mask & asked


cdef uint64_t near_box(
    const Boxes* boxes, Py_ssize_t node, const float* codes, const float* limits, uint64_t asked
) noexcept nogil:
    """The asked queries that can reach a node's box. Feature j is at codes[j * MAX_BATCH]."""
    cdef const float* ends = boxes.ends + 2 * node * boxes.width
    if boxes.norm == L2:
        return near_box_under(<Squared*>NULL, ends, boxes.width, codes, limits, asked)
    if boxes.norm == L1:
        return near_box_under(<Absolute*>NULL, ends, boxes.width, codes, limits, asked)
    return near_box_under(<Largest*>NULL, ends, boxes.width, codes, limits, asked)
