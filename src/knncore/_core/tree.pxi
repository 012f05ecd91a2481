# The KD-tree as an engine. Its build comes in steps, so that the caller can spread them on threads.

cdef enum:
    FEW_QUERIES = 64  # too few for packets, or for a forecast, which needs 40 to earn trust
    SPARE_SLOTS = HELPING  # after the last row, so that a strip or a helping can be read whole

# Points that are rounded to float32 move by this fraction of their length, or by an underflow.
cdef double FLOAT32_ERROR = 2.0 ** -22
cdef double FLOAT32_TINY = 1e-37

cdef struct Trip:
    # What a job's queries hand on to the next ones.
    Forecast forecast
    Packet* packet  # NULL if they search alone
    Py_ssize_t rest, next_rest  # batches to go without a packet, since one gave up


@cython.final
cdef class Tree(Engine):
    cdef Layout layout
    cdef bint is_wide  # columns and boxes are float64, not float32
    cdef Buffer buffer

    def __init__(self, formula, space, rows, ids, next_copy, int depth, bint is_wide):
        Engine.__init__(self, formula, space, rows, ids, next_copy)
        cdef Layout* tree = &self.layout
        cdef Py_ssize_t axis, item = 8 if is_wide else 4
        self.is_wide = is_wide
        tree.ids, tree.width, tree.depth = self.ids, self.space.width, depth
        tree.n_leaves = <Py_ssize_t>1 << depth
        # An odd number of cache lines, so that a leaf's columns fall in different cache sets.
        cdef Py_ssize_t n_lines = round_up(self.count + SPARE_SLOTS, 16) * item // CACHE_LINE | 1
        tree.stride = n_lines * CACHE_LINE // item
        cdef Py_ssize_t column_bytes = tree.width * tree.stride * item
        cdef Py_ssize_t box_bytes = (2 * tree.n_leaves // FAN + 1) * tree.width * 2 * FAN * item
        self.buffer = Buffer(column_bytes + box_bytes + tree.n_leaves * (sizeof(double) + 8))
        tree.columns, tree.boxes = self.buffer.data, <char*>self.buffer.data + column_bytes
        tree.cuts = <double*>(<char*>tree.boxes + box_bytes)
        tree.axes = <int32_t*>(tree.cuts + tree.n_leaves)
        tree.starts = tree.axes + tree.n_leaves
        tree.starts[0], tree.starts[tree.n_leaves] = 0, <int32_t>self.count
        memset(tree.boxes, 0, tree.width * 2 * FAN * item)
        for axis in range(tree.width):
            memset(<char*>tree.columns + (axis * tree.stride + self.count) * item, 0,
                   SPARE_SLOTS * item)

    def fill(self, Py_ssize_t start, Py_ssize_t stop):
        """Step 1: copy the points of ids[start:stop] into the columns."""
        cdef Arena arena = Arena()
        cdef double* points = arena.doubles(2 * LANES * self.layout.width)
        with nogil:
            if self.is_wide:
                fill_columns(<double*>self.layout.columns, self, points, start, stop)
            else:
                fill_columns(<float*>self.layout.columns, self, points, start, stop)

    def split(self, Py_ssize_t node, int levels):
        """Step 2: split a node, and its descendants for some levels."""
        cdef Layout* tree = &self.layout
        cdef Span span = span_of(tree, node)
        cdef Buffer memory = Buffer(scratch_bytes(span.count))
        cdef Scratch scratch = scratch_in(memory.data, span.count)
        with nogil:
            if self.is_wide:
                grow_subtree(<double*>tree.columns, tree, node, span, levels, scratch)
            else:
                grow_subtree(<float*>tree.columns, tree, node, span, levels, scratch)

    def seal(self):
        """Step 3: box the inner nodes."""
        with nogil:
            if self.is_wide:
                merge_boxes(<double*>NULL, &self.layout)
            else:
                merge_boxes(<float*>NULL, &self.layout)

    cdef Py_ssize_t max_batch(self, Job job) noexcept:
        return PACKET if self.takes_packets(job) else 1

    cdef inline bint takes_packets(self, Job job) noexcept:
        cdef bint are_crowded = job.n_queries >= 2 * PACKET * self.layout.n_leaves
        return job.n_queries > FEW_QUERIES and suits_packets(self.space, job.k, are_crowded)

    def locate(self, rows, int32_t[::1] leaves):
        """Fill in the leaf in which each row falls."""
        cdef Job job = Job.__new__(Job)
        job.queries, job.n_queries = rows, len(rows)
        self.open(job)
        with nogil:
            locate(&self.layout, self.space, job, &leaves[0])

    def group(self, const int32_t[::1] leaves):
        """Return the order that sorts some leaves, and where each leaf starts in it."""
        cdef Py_ssize_t count = leaves.shape[0], n_leaves = self.layout.n_leaves
        order, starts = np.empty(count, np.int32), np.zeros(n_leaves + 2, np.int32)
        cdef int32_t[::1] out = order, cursors = starts
        with nogil:
            order_by_leaf(&leaves[0], count, n_leaves, 0, &out[0], &cursors[0])
        return order, starts[:n_leaves + 1]

    cdef int plan(self, Job job, Arena arena) except -1 nogil:
        cdef Py_ssize_t n_nodes, count = job.n_queries
        cdef int shift = 0
        job.leaves = <int32_t*>arena.allocate(count * sizeof(int32_t))
        locate(&self.layout, self.space, job, job.leaves)
        if count > 1:  # so that each query finds the last one's rows cached
            while self.layout.n_leaves >> shift > count:
                shift += 1
            n_nodes = self.layout.n_leaves >> shift
            job.order = <int32_t*>arena.allocate((count + n_nodes + 2) * sizeof(int32_t))
            order_by_leaf(job.leaves, count, n_nodes, shift, job.order, job.order + count)
        return 0

    cdef open(self, Job job):
        Engine.open(self, job)
        if self.space.mapping != IDENTITY:
            job.block = job.doubles(self.layout.width)
        if job.k == 0 or job.n_queries <= FEW_QUERIES:
            return
        cdef Trip* trip = <Trip*>job.allocate(sizeof(Trip))
        job.engine_state, trip.forecast = trip, make_forecast(job.k, self.layout.width)
        if self.takes_packets(job):
            trip.packet = <Packet*>job.allocate(sizeof(Packet))
            trip.packet.tree = &self.layout
            for i in range(job.batch):
                job.reserve(&job.shortlists[i], MAX_WINNERS)

    cdef int search(self, Job job, Py_ssize_t count) except -1 nogil:
        cdef Trip* trip = <Trip*>job.engine_state
        cdef Forecast* forecast = &trip.forecast if trip != NULL and job.k > 1 else NULL
        cdef Py_ssize_t i
        if trip != NULL and trip.packet != NULL and count == PACKET:
            if self.search_together(job, trip):
                job.effort += trip.packet.n_scored
                return job.spend(trip.packet.n_scored * self.formula.cost)
        for i in range(count):
            self.search_alone(job, i, forecast)
        return 0

    cdef inline bint search_together(self, Job job, Trip* trip) noexcept nogil:
        """Try a packet. Where they keep giving up, try ever fewer."""
        cdef Py_ssize_t i, v, j
        cdef double lengths[PACKET]
        cdef bint is_done
        if trip.rest:
            trip.rest -= 1
            return False
        for v in range(PACKET // LANES):
            self.place_queries(job, v * LANES, PACKET, job.strip)
            store(lengths + v * LANES, length_of(self.space.norm, job.strip, self.layout.width))
            for j in range(self.layout.width):
                store(&trip.packet.points[j][v * LANES], load(job.strip + j * LANES))
        for i in range(PACKET):
            restart(&job.shortlists[i], self.ruler_at(job.shortlists[i].query, lengths[i]),
                    self.space)
        if self.is_wide:
            is_done = search_packet(<double*>self.layout.columns, self.space.norm, trip.packet, job)
        else:
            is_done = search_packet(<float*>self.layout.columns, self.space.norm, trip.packet, job)
        if is_done:
            trip.next_rest //= 2
        else:
            trip.rest, trip.next_rest = trip.next_rest, min(2 * trip.next_rest + 1, 31)
        return is_done

    cdef int search_alone(self, Job job, Py_ssize_t i, Forecast* forecast) except -1 nogil:
        cdef Shortlist* shortlist = &job.shortlists[i]
        cdef double* point = shortlist.query
        cdef double length = 0, guess = INFINITY
        if self.space.mapping != IDENTITY:
            point = job.block
            self.place_queries(job, i, i + 1, job.strip)
            copy_lane(job.strip, self.layout.width, point)
            length = first_lane(length_of(self.space.norm, job.strip, self.layout.width))
        cdef Ruler ruler = self.ruler_at(shortlist.query, length)
        if forecast != NULL and 0 <= shortlist.reach < INFINITY:
            learn(forecast, shortlist.reach)  # as an earlier query has left it
        restart(shortlist, ruler, self.space)
        if forecast != NULL and not shortlist.is_blank:
            guess = apply_guess(forecast, shortlist, self.space)
        while True:
            self.walk(job, shortlist, point)
            if guess_held(shortlist, guess):
                return 0
            guess = INFINITY
            restart(shortlist, ruler, self.space)

    cdef inline int walk(self, Job job, Shortlist* shortlist, double* point) except -1 nogil:
        cdef Layout* tree = &self.layout
        cdef const double* factors = &self.space.factors[0]
        cdef Query query = Query(point, tree.width, factors, self.formula.p)
        cdef Walk walk = Walk(tree, shortlist, query, 0, -1)
        if job.counts_only and self.next_copy is None and not shortlist.is_blank:
            walk.sure = sure_score(&shortlist.ruler, self.space, shortlist.reach)
        if self.is_wide:
            return walk_tree(<double*>tree.columns, self, job, &walk, job.leaves[shortlist.number])
        return walk_tree(<float*>tree.columns, self, job, &walk, job.leaves[shortlist.number])

    cdef inline Ruler ruler_at(self, const double* query, double length) noexcept nogil:
        cdef Norm norm = self.space.norm
        cdef double p = 2 if norm == L2 else self.formula.p if norm == LP else 1
        if self.space.mapping == IDENTITY:
            return make_ruler(UNROOTED, p, self.space.relative_error)
        cdef double error = self.space.relative_error + (0 if self.is_wide else FLOAT32_ERROR)
        cdef Ruler ruler = make_ruler(BOUNDED, p, error)
        ruler.row_slack = self.space.slack_at(query, length, error)
        ruler.row_slack += 0 if self.is_wide else FLOAT32_TINY
        ruler.blur = self.space.blur_at(query)
        return ruler

    cdef int measure(self, Job job, Shortlist* shortlist, Py_ssize_t count) except -1 nogil:
        """Where the tree has folded the metric's own term, only the finish is left to do."""
        cdef double* keys = shortlist.pairs.keys + shortlist.settled
        cdef Py_ssize_t v
        if self.space.mapping != IDENTITY or self.space.norm == LP:
            return Engine.measure(self, job, shortlist, count)
        if self.formula.kind == EUCLIDEAN:
            for v in range((count + LANES - 1) // LANES):
                store(keys + v * LANES, square_root(load(keys + v * LANES)))
        return 0


cdef void fill_columns(
    Real* columns, Tree tree, double* points, Py_ssize_t slot, Py_ssize_t stop
) noexcept nogil:
    cdef Py_ssize_t axis, lane, width = tree.layout.width, stride = tree.layout.stride
    while slot < stop:
        tree.space.read_points(tree.rows, tree.ids + slot, points + width * LANES, points)
        for axis in range(width):
            if slot + LANES <= stop:
                store(columns + axis * stride + slot, load(points + axis * LANES))
            else:  # what follows is another thread's
                for lane in range(stop - slot):
                    columns[axis * stride + slot + lane] = <Real>points[axis * LANES + lane]
        slot += LANES
