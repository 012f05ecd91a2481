# Searching the KD-tree: from the query's own leaf outwards, eight boxes at a time.
#
# A box's score is folded like a row's, from gaps that are no larger, and rounding is monotone:
# so it never exceeds the score of a row inside.

cdef enum:
    LOCATE_BATCH = 8  # descents that run side by side, to hide each other's latency

cdef struct Walk:
    const Layout* tree
    Shortlist* shortlist
    Query query


cdef inline int scan_leaf(
    NormTerm* term, const Real* columns, Engine engine, Job job, Walk* walk, Py_ssize_t node
) except -1 nogil:
    cdef const Layout* tree = walk.tree
    cdef Shortlist* shortlist = walk.shortlist
    cdef Py_ssize_t v, slot = tree.starts[node - tree.n_leaves]
    cdef Py_ssize_t stop = tree.starts[node - tree.n_leaves + 1]
    cdef Reals limit = fill(shortlist.limit)
    cdef Sums sums[STRIP_VECTORS]
    job.reserve(shortlist, stop - slot + STRIP)
    job.effort += stop - slot
    job.spend((stop - slot) * engine.formula.cost)
    while slot < stop:
        fold(term, &walk.query, columns + slot, tree.stride, sums)
        for v in range(STRIP_VECTORS):
            offer(shortlist, sums[v].main, tree.ids + slot,
                  mask_at_most(sums[v].main, limit) & first_lanes(stop - slot))
            slot += LANES
    if shortlist.count >= shortlist.review_at:
        engine.review(job, shortlist)
    return 0


cdef inline void score_boxes(
    NormTerm* term, const Real* boxes, const Query* query, double* scores
) noexcept nogil:
    cdef Sums sums[FAN_VECTORS]
    cdef Py_ssize_t j, v
    cdef Reals q, nearest
    for v in range(FAN_VECTORS):
        sums[v].main = sums[v].divisor = fill(0)
    for j in range(query.width):
        q = fill(query.values[j])
        for v in range(FAN_VECTORS):
            nearest = maximum(q, load(boxes + 2 * j * FAN + v * LANES))
            nearest = minimum(nearest, load(boxes + (2 * j + 1) * FAN + v * LANES))
            accumulate(term, &sums[v], nearest, q, query, j)
    for v in range(FAN_VECTORS):
        store(scores + v * LANES, sums[v].main)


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


cdef int visit_group(
    NormTerm* term, Real* columns, Engine engine, Job job, Walk* walk, Py_ssize_t group,
    unsigned mask,
) except -1 nogil:
    """Search the masked nodes of a group, nearest first."""
    cdef double scores[FAN]
    cdef int lane
    score_boxes(term, box_group(columns, walk.tree, group), &walk.query, scores)
    job.effort += 2 * FAN
    mask &= boxes_within(scores, walk.shortlist.limit)
    while mask:
        lane = nearest_box(scores, mask)
        if group * FAN + lane >= walk.tree.n_leaves:
            scan_leaf(term, columns, engine, job, walk, group * FAN + lane)
        else:
            visit_group(term, columns, engine, job, walk, group * FAN + lane, 0xFF)
        mask &= boxes_within(scores, walk.shortlist.limit) & ~(1u << lane)
    return 0


cdef inline int climb(
    NormTerm* term, Real* columns, Engine engine, Job job, Walk* walk, Py_ssize_t node
) except -1 nogil:
    """Search a leaf, then the siblings of it and of each boxed ancestor."""
    cdef unsigned siblings
    scan_leaf(term, columns, engine, job, walk, node)
    while node > 1:
        # Group 0 holds the top level: nodes 2 and 3, or 4 to 7.
        siblings = 0xFF if node >= FAN else 0xF0 if node >= 4 else 0x0C
        visit_group(term, columns, engine, job, walk, node // FAN, siblings ^ (1u << node % FAN))
        node //= FAN
    return 0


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


cdef void locate(
    const Layout* tree, Space space, Job job, double* points, int32_t* leaves
) noexcept nogil:
    """Find the leaf of each query. points has room for LOCATE_BATCH of them."""
    cdef Py_ssize_t nodes[LOCATE_BATCH]
    cdef Py_ssize_t i, node, count, start = 0
    while start < job.n_queries:
        count = min(job.n_queries - start, <Py_ssize_t>LOCATE_BATCH)
        for i in range(count):
            space.read_point(job.dense_queries, start + i, job.row_buffer, points + i * tree.width)
            nodes[i] = 1
        for _ in range(tree.depth):
            for i in range(count):
                node = nodes[i]
                nodes[i] = 2 * node + (points[i * tree.width + tree.axes[node]] >= tree.cuts[node])
        for i in range(count):
            leaves[start + i] = <int32_t>nodes[i]
        start += count


cdef int32_t* order_by_leaf(const Layout* tree, Job job, const int32_t* leaves) except NULL nogil:
    """The queries in the order of their leaves, so that each finds the last one's rows cached."""
    cdef Py_ssize_t i, bucket, n_buckets = tree.n_leaves
    cdef int shift = 0
    while n_buckets > job.n_queries:
        n_buckets, shift = n_buckets // 2, shift + 1
    cdef int32_t* order = <int32_t*>job.allocate((job.n_queries + n_buckets + 1) * sizeof(int32_t))
    cdef int32_t* starts = order + job.n_queries
    for i in range(job.n_queries):
        starts[(leaves[i] >> shift) - n_buckets + 1] += 1
    for bucket in range(n_buckets):
        starts[bucket + 1] += starts[bucket]
    for i in range(job.n_queries):
        bucket = (leaves[i] >> shift) - n_buckets
        order[starts[bucket]] = <int32_t>i
        starts[bucket] += 1
    return order
