# Searching the KD-tree: from the query's own leaf outwards, eight boxes at a time.
#
# A box's score is folded like a row's, from gaps that are no larger, and rounding is monotone:
# so it never exceeds the score of a row inside.

cdef enum:
    POLL_ROWS = 4096
    MANY_FOUND = 64  # with fewer rows in reach, whole boxes seldom are

cdef struct Walk:
    const Layout* tree
    Shortlist* shortlist
    Query query
    Py_ssize_t effort  # not yet reported to the job
    double sure  # rows up to this score may be counted unseen; negative if none may


cdef inline int scan_leaves(
    NormTerm* term, const Real* columns, Engine engine, Job job, Walk* walk, Py_ssize_t group,
    unsigned mask,
) except -1 nogil:
    """Offer the rows of a group's masked leaves, under one limit and with no branch on a score."""
    cdef const Layout* tree = walk.tree
    cdef const int32_t* starts = tree.starts + (group * FAN - tree.n_leaves)
    cdef const int32_t* ids = tree.ids
    cdef Shortlist* shortlist = walk.shortlist
    cdef Query query = walk.query
    cdef Reals limit = fill(shortlist.limit)
    cdef Sums sums[STRIP_VECTORS]
    cdef Py_ssize_t v, slot, stop, count, stride = tree.stride, scanned = 0
    cdef unsigned inside
    cdef Pairs pairs
    while mask:
        slot, stop = starts[lowest_bit(mask)], starts[lowest_bit(mask) + 1]
        mask &= mask - 1
        scanned += stop - slot
        job.reserve(shortlist, stop - slot + STRIP)
        pairs, count = shortlist.pairs, shortlist.count
        while slot < stop:
            if fold_within(term, &query, columns + slot, stride, limit, sums):
                inside = (1u << min(stop - slot, <Py_ssize_t>STRIP)) - 1
                for v in range(STRIP_VECTORS):
                    count = put_lanes(pairs, count, sums[v].main, load(ids + slot + v * LANES),
                                      mask_at_most(sums[v].main, limit) & inside >> v * LANES)
            slot += STRIP
        shortlist.count = count
    walk.effort += scanned
    if shortlist.count >= shortlist.review_at:
        engine.review(job, shortlist)
    return 0


cdef inline void score_boxes(
    NormTerm* term, Real* tag, Walk* walk, Py_ssize_t group, bint far_side, double* scores
) noexcept nogil:
    """Score a group's boxes by their nearest points, or by their farthest."""
    cdef const Real* boxes = box_group(tag, walk.tree, group)
    cdef Sums sums[FAN_VECTORS]
    cdef Py_ssize_t j, v
    cdef Reals q, low, high
    for v in range(FAN_VECTORS):
        sums[v].main = sums[v].divisor = fill(0)
    for j in range(walk.query.width):
        q = fill(walk.query.values[j])
        for v in range(FAN_VECTORS):
            low = load(boxes + 2 * j * FAN + v * LANES)
            high = load(boxes + (2 * j + 1) * FAN + v * LANES)
            if far_side:
                accumulate(term, &sums[v], maximum(subtract(q, low), subtract(high, q)), fill(0),
                           &walk.query, j)
            else:
                accumulate(term, &sums[v], minimum(maximum(q, low), high), q, &walk.query, j)
    for v in range(FAN_VECTORS):
        store(scores + v * LANES, sums[v].main)
    walk.effort += 2 * FAN


cdef inline unsigned boxes_within(const double* scores, double limit) noexcept nogil:
    cdef unsigned mask = 0
    cdef int v
    for v in range(FAN_VECTORS):
        mask |= mask_at_most(load(scores + v * LANES), fill(limit)) << (v * LANES)
    return mask


cdef inline int nearest_box(const double* scores, unsigned mask) noexcept nogil:
    cdef int lane, nearest = lowest_bit(mask)
    mask &= mask - 1
    while mask:
        lane = lowest_bit(mask)
        nearest = lane if scores[lane] < scores[nearest] else nearest
        mask &= mask - 1
    return nearest


cdef unsigned count_inside(
    NormTerm* term, Real* tag, Walk* walk, Py_ssize_t group, unsigned mask
) noexcept nogil:
    """Count the rows of the masked nodes that lie wholly within reach, and return the others."""
    cdef double scores[FAN]
    score_boxes(term, tag, walk, group, True, scores)
    cdef unsigned inside = mask & boxes_within(scores, walk.sure)
    mask &= ~inside
    while inside:
        walk.shortlist.tally += span_of(walk.tree, group * FAN + lowest_bit(inside)).count
        inside &= inside - 1
    return mask


cdef inline int visit_group(
    NormTerm* term, Real* columns, Engine engine, Job job, Walk* walk, Py_ssize_t group,
    unsigned mask,
) except -1 nogil:
    """Search the masked nodes of a group."""
    cdef double scores[FAN]
    score_boxes(term, columns, walk, group, False, scores)
    mask &= boxes_within(scores, walk.shortlist.limit)
    if walk.sure >= 0 and mask and walk.shortlist.tally + walk.shortlist.count > MANY_FOUND:
        mask = count_inside(term, columns, walk, group, mask)
    if not mask:
        return 0
    if group * FAN + lowest_bit(mask) >= walk.tree.n_leaves:
        return scan_leaves(term, columns, engine, job, walk, group, mask)
    return descend(term, columns, engine, job, walk, group * FAN, scores, mask)


cdef int descend(
    NormTerm* term, Real* columns, Engine engine, Job job, Walk* walk, Py_ssize_t first,
    const double* scores, unsigned mask,
) except -1 nogil:
    """Search some inner nodes, nearest first."""
    cdef int lane
    while mask:
        lane = nearest_box(scores, mask)
        visit_group(term, columns, engine, job, walk, first + lane, 0xFF)
        mask &= boxes_within(scores, walk.shortlist.limit) & ~(1u << lane)
    if walk.effort > POLL_ROWS:
        report(engine, job, walk)
    return 0


cdef inline int report(Engine engine, Job job, Walk* walk) except -1 nogil:
    job.effort += walk.effort
    job.spend(walk.effort * engine.formula.cost)
    walk.effort = 0
    return 0


cdef inline unsigned siblings_of(Py_ssize_t node) noexcept nogil:
    """The other nodes of its group. Group 0 holds the top level: nodes 2 and 3, or 4 to 7."""
    return (0xFF if node >= FAN else 0xF0 if node >= 4 else 0x0C) ^ 1u << (node & 7)


cdef inline int climb(
    NormTerm* term, Real* columns, Engine engine, Job job, Walk* walk, Py_ssize_t node
) except -1 nogil:
    """Search a leaf, then the siblings of it and of each boxed ancestor."""
    scan_leaves(term, columns, engine, job, walk, node >> 3, 1u << (node & 7))
    while node > 1:
        visit_group(term, columns, engine, job, walk, node >> 3, siblings_of(node))
        node >>= 3
    return report(engine, job, walk)


cdef int walk_tree(
    Real* columns, Engine engine, Job job, Walk* walk, Py_ssize_t leaf
) except -1 nogil:
    if engine.space.norm == L2:
        return climb(<Squared*>NULL, columns, engine, job, walk, leaf)
    if engine.space.norm == L1:
        return climb(<Absolute*>NULL, columns, engine, job, walk, leaf)
    if engine.space.norm == LINF:
        return climb(<Largest*>NULL, columns, engine, job, walk, leaf)
    return climb(<Powered*>NULL, columns, engine, job, walk, leaf)
