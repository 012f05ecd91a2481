# Boxes around the leading features of each block's codes, and around groups of blocks.
#
# As in the tree, node 1 is the root, node n has children 2n and 2n + 1, and the blocks are leaves.

cdef enum:
    BROOD = 4  # boxes that are scored together: nodes 4n to 4n + 3
    PARTY_WORDS = (MAX_BATCH + 63) >> 6

cdef struct Party:
    uint64_t masks[PARTY_WORDS]  # a set of the batch's queries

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


cdef inline Party everyone(Py_ssize_t count) noexcept nogil:
    cdef Party party
    cdef Py_ssize_t i
    for i in range(PARTY_WORDS):
        party.masks[i] = first_bits(max(count - 64 * i, 0))
    return party


cdef inline bint is_empty(Party party) noexcept nogil:
    cdef uint64_t anyone = 0
    cdef Py_ssize_t i
    for i in range(PARTY_WORDS):
        anyone |= party.masks[i]
    return not anyone


cdef inline void near_boxes_under(
    PlainTerm* term, const float* ends, Py_ssize_t width, const float* codes, const float* limits,
    Party asked, Party* near,
) noexcept nogil:
    cdef Singles scores[BROOD]
    cdef Singles values
    cdef Py_ssize_t word, i, j, lane, start
    cdef uint64_t left, mask
    memset(near, 0, BROOD * sizeof(Party))
    for word in range(PARTY_WORDS):
        left = asked.masks[word]
        while left:
            lane = lowest_bit(left) & -WORD_LANES
            start, left = 64 * word + lane, left & ~(first_bits(WORD_LANES) << lane)
            clear_scores(scores, BROOD)
            for j in range(width):
                values = load_singles(codes + j * MAX_BATCH + start)
                for i in range(BROOD):
                    scores[i] = grow_score(term, scores[i], gap_to_range(
                        values, ends[2 * (i * width + j)], ends[2 * (i * width + j) + 1]
                    ))
            for i in range(BROOD):
                mask = mask_below(scores[i], load_singles(limits + start))
                near[i].masks[word] |= mask << lane & asked.masks[word]


cdef void near_boxes(
    const Boxes* boxes, Py_ssize_t first, const float* codes, const float* limits, Party asked,
    Party* near,
) noexcept nogil:
    """The asked queries that reach each box of a brood. Feature j is at codes[j * MAX_BATCH]."""
    cdef const float* ends = boxes.ends + 2 * first * boxes.width
    if boxes.norm == L2:
        near_boxes_under(<Squared*>NULL, ends, boxes.width, codes, limits, asked, near)
    elif boxes.norm == L1:
        near_boxes_under(<Absolute*>NULL, ends, boxes.width, codes, limits, asked, near)
    else:
        near_boxes_under(<Largest*>NULL, ends, boxes.width, codes, limits, asked, near)
