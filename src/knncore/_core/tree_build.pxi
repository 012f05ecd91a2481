# Building the KD-tree.
#
# Points are held by column, and each split partitions every column, so a leaf is one short run
# of each. The tree is complete and implicit: node 1 is the root, node n has children 2n and
# 2n + 1, and every leaf is at the same depth, whatever the data.
#
# A search steps three levels at a time, so only nodes a multiple of three levels above the leaves
# have a bounding box. The boxes of nodes 8g to 8g + 7 lie side by side:
#
#     boxes[g][feature][low, high][node of the group]

cdef enum:
    FAN = 8
    FAN_VECTORS = FAN >> LANE_BITS
    MEDIAN_SAMPLE = 1023
    # Smaller nodes are cut at their mean, which is free, unless that is lopsided.
    MEDIAN_ROWS = 1024

cdef struct Layout:
    void* columns
    void* boxes
    int32_t* ids
    int32_t* starts  # of each leaf, and the end of the last
    int32_t* axes  # of each inner node's cut
    double* cuts
    Py_ssize_t width, stride, n_leaves
    int depth

cdef struct Cut:
    Py_ssize_t axis
    double value


cdef inline Real* box_group(Real* tag, const Layout* tree, Py_ssize_t group) noexcept nogil:
    return <Real*>tree.boxes + group * tree.width * 2 * FAN


cdef inline Span span_of(const Layout* tree, Py_ssize_t node) noexcept nogil:
    """The slots of the rows under a node."""
    cdef Py_ssize_t first = node, after = node + 1
    while first < tree.n_leaves:
        first, after = 2 * first, 2 * after
    cdef Py_ssize_t start = tree.starts[first - tree.n_leaves]
    return Span(start, tree.starts[after - tree.n_leaves] - start)


cdef inline Cut widest_axis(const Real* columns, const Layout* tree, Span span) noexcept nogil:
    """The feature that varies most over some evenly spaced vectors of rows, and its mean."""
    cdef Py_ssize_t i, axis, n_vectors = min(span.count // LANES, 64 // LANES)
    cdef Py_ssize_t step = (span.count - LANES) // max(n_vectors - 1, 1)
    cdef double mean, spread, widest = -1, weight = 1.0 / (n_vectors * LANES)
    cdef Cut cut = Cut(0, 0)
    cdef const Real* column
    cdef Reals total, squares, offset
    for axis in range(tree.width):
        column = columns + axis * tree.stride + span.start
        total = squares = fill(0)
        for i in range(n_vectors):
            offset = subtract(load(column + i * step), fill(column[0]))
            total, squares = add(total, offset), add(squares, multiply(offset, offset))
        mean = sum_of_lanes(total) * weight
        spread = sum_of_lanes(squares) * weight - mean * mean
        cut.axis = axis if spread > widest else cut.axis
        cut.value = column[0] + mean if spread > widest else cut.value
        widest = max(spread, widest)
    return cut


cdef double sample_median(const Real* column, Py_ssize_t count, Scratch scratch) noexcept nogil:
    cdef double keys[MEDIAN_SAMPLE + PADDING]
    cdef double rows[MEDIAN_SAMPLE + PADDING]
    cdef Py_ssize_t i, size = min(count // 4, 96 + count // 128, <Py_ssize_t>MEDIAN_SAMPLE) | 1
    for i in range(size):  # multiples of the golden ratio follow no period in the data
        keys[i], rows[i] = column[<uint32_t>(i * 2654435769LL) * <uint64_t>count >> 32], i
    return select(Pairs(&keys[0], &rows[0]), size, size // 2 + 1, scratch)


cdef inline Py_ssize_t mark_below(
    const Real* column, Py_ssize_t count, double cut, uint8_t* masks
) noexcept nogil:
    cdef Py_ssize_t i, marked = 0
    cdef unsigned mask
    for i in range(count // LANES + 1):
        mask = mask_at_most(fill(cut), load(column + i * LANES)) ^ ALL_LANES
        masks[i] = mask
        marked += count_lanes(mask)
    return end_marks(masks, count, marked)


cdef Py_ssize_t mark_ties(
    const Real* column, Py_ssize_t count, double cut, uint8_t* masks, Py_ssize_t marked
) noexcept nogil:
    """Also mark rows that are on the cut, until about half of all are marked."""
    cdef Py_ssize_t i
    cdef unsigned ties
    for i in range(count // LANES + 1):
        if marked >= count // 2:
            break
        ties = mask_at_most(load(column + i * LANES), fill(cut)) & ~masks[i]
        masks[i] |= ties
        marked += count_lanes(ties)
    return end_marks(masks, count, marked)


cdef Py_ssize_t split(
    Real* columns, Layout* tree, Py_ssize_t node, Span span, Scratch scratch
) noexcept nogil:
    """Partition a node's rows near their median, and return the size of the first part."""
    if span.count < LANES:
        tree.axes[node], tree.cuts[node] = 0, INFINITY
        return span.count
    cdef Cut cut = widest_axis(columns, tree, span)
    cdef Real* column = columns + cut.axis * tree.stride + span.start
    cdef Py_ssize_t axis, below = 0, half = span.count // 2, leeway = span.count // 7
    if span.count < MEDIAN_ROWS:
        below = mark_below(column, span.count, cut.value, scratch.masks)
    if not half - leeway <= below <= half + leeway:
        cut.value = sample_median(column, span.count, scratch)
        below = mark_below(column, span.count, cut.value, scratch.masks)
        if below < half - leeway // 2:
            below = mark_ties(column, span.count, cut.value, scratch.masks, below)
    tree.axes[node], tree.cuts[node] = <int32_t>cut.axis, cut.value
    cdef Swaps swaps = plan_swaps(scratch, span.count, below)
    for axis in range(tree.width):
        apply_swaps(columns + axis * tree.stride + span.start, swaps)
    apply_swaps(tree.ids + span.start, swaps)
    return below


cdef void grow_subtree(
    Real* columns, Layout* tree, Py_ssize_t node, Span span, int levels, Scratch scratch
) noexcept nogil:
    """Split a node and its descendants, for some levels."""
    cdef Py_ssize_t front, leaf = 2 * node + 1
    if node >= tree.n_leaves:
        fit_box(columns, tree, node, columns + span.start, span.count)
    elif levels:
        front = split(columns, tree, node, span, scratch)
        while leaf < tree.n_leaves:
            leaf *= 2
        tree.starts[leaf - tree.n_leaves] = <int32_t>(span.start + front)
        grow_subtree(columns, tree, 2 * node, Span(span.start, front), levels - 1, scratch)
        grow_subtree(columns, tree, 2 * node + 1, Span(span.start + front, span.count - front),
                     levels - 1, scratch)


cdef inline void fit_box(
    Real* tag, Layout* tree, Py_ssize_t node, const Real* rows, Py_ssize_t count
) noexcept nogil:
    cdef Real* box = box_group(tag, tree, node // FAN) + node % FAN
    cdef Py_ssize_t axis
    cdef Extent found
    for axis in range(tree.width):
        found = extent(rows + axis * tree.stride, count)
        box[2 * axis * FAN], box[(2 * axis + 1) * FAN] = found.low, found.high


cdef void merge_boxes(Real* tag, Layout* tree) noexcept nogil:
    """Box the inner nodes, from the leaves up."""
    cdef Py_ssize_t node, axis, first = tree.n_leaves // FAN
    cdef Real* box
    cdef Real* children
    while first > 1:
        for node in range(first, 2 * first):
            box = box_group(tag, tree, node // FAN) + node % FAN
            children = box_group(tag, tree, node)
            for axis in range(tree.width):
                box[2 * axis * FAN] = extent(children + 2 * axis * FAN, FAN).low
                box[(2 * axis + 1) * FAN] = extent(children + (2 * axis + 1) * FAN, FAN).high
        first //= FAN
