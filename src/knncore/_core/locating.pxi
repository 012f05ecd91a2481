# Finding the leaf in which each of many points falls, and ordering them by it.

cdef enum:
    LOCATE_BATCH = 16  # descents that run side by side, to hide each other's latency


cdef inline void find_leaves(
    const Layout* tree, const Number* points, Py_ssize_t count, Py_ssize_t point_step,
    Py_ssize_t axis_step, int32_t* leaves,
) noexcept nogil:
    """Descend with at most LOCATE_BATCH points."""
    cdef Py_ssize_t nodes[LOCATE_BATCH]
    cdef const Number* starts[LOCATE_BATCH]
    cdef Py_ssize_t i, node
    for i in range(LOCATE_BATCH):
        nodes[i], starts[i] = 1, points + min(i, count - 1) * point_step
    for _ in range(tree.depth):
        for i in range(LOCATE_BATCH):
            node = nodes[i]
            nodes[i] = 2 * node + (starts[i][tree.axes[node] * axis_step] >= tree.cuts[node])
    for i in range(count):
        leaves[i] = <int32_t>nodes[i]


cdef void locate(const Layout* tree, Space space, Job job, int32_t* leaves) noexcept nogil:
    """Find the leaf of each query. Rows that are their own points are read where they lie."""
    cdef Py_ssize_t count, start = 0, item = job.dense_queries.view.itemsize
    cdef Py_ssize_t step = LOCATE_BATCH if space.mapping == IDENTITY else LANES
    cdef int32_t numbers[LANES]
    cdef const char* rows
    while start < job.n_queries:
        rows, count = job.dense_queries.address(start), min(job.n_queries - start, step)
        if space.mapping != IDENTITY:
            number_lanes(numbers, start, job.n_queries)
            space.read_points(job.dense_queries, numbers, job.row_buffer, job.strip)
            find_leaves(tree, <const double*>job.strip, count, 1, LANES, leaves + start)
        elif item == 8:
            find_leaves(tree, <const double*>rows, count, tree.width, 1, leaves + start)
        elif item == 4:
            find_leaves(tree, <const float*>rows, count, tree.width, 1, leaves + start)
        else:
            find_leaves(tree, <const uint8_t*>rows, count, tree.width, 1, leaves + start)
        start += step


cdef void order_by_leaf(
    const int32_t* leaves, Py_ssize_t count, Py_ssize_t n_nodes, int shift, int32_t* order,
    int32_t* starts,
) noexcept nogil:
    """Sort by the n_nodes nodes that are shift levels up. starts holds n_nodes + 2 zeros."""
    cdef Py_ssize_t i, node
    for i in range(count):
        starts[(leaves[i] >> shift) - n_nodes + 2] += 1
    for node in range(n_nodes):
        starts[node + 2] += starts[node + 1]
    for i in range(count):
        node = (leaves[i] >> shift) - n_nodes
        order[starts[node + 1]] = <int32_t>i
        starts[node + 1] += 1
