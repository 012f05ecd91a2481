# What every engine shares: the way from a query, through its shortlist, to its answer.

cdef enum:
    BATCH_BYTES = 1 << 21  # the queries and shortlists that one thread holds at a time
    SPARE_IDS = 4 * LANES  # row 0 again, so that the last strip can be read whole
    MAX_BATCH = 240 + 16 * (MATRIX_SIDE > 0)  # enough queries to share the cost of reading the rows


cdef copy_ids(ids, int32_t* out):
    """Copy an int32 array, or a range from 0."""
    cdef const int32_t[::1] listed
    cdef Py_ssize_t i, step
    if isinstance(ids, range):
        step = ids.step
        for i in range(len(ids)):
            out[i] = <int32_t>(i * step)
    else:
        listed = np.ascontiguousarray(ids)
        memcpy(out, &listed[0], listed.shape[0] * sizeof(int32_t))


cdef class Engine:
    """Searches rows[ids]. A subclass offers candidates in search(); the rest happens here."""

    cdef Formula formula
    cdef Space space
    cdef Rows rows
    cdef Buffer id_buffer
    cdef int32_t* ids
    cdef readonly Py_ssize_t count
    cdef const int32_t[::1] next_copy

    def __init__(self, Formula formula, Space space, rows, ids, next_copy):
        self.formula, self.space, self.count = formula, space, len(ids)
        self.rows = None if rows is None else Rows(rows)
        self.id_buffer = Buffer((self.count + SPARE_IDS) * sizeof(int32_t))
        self.ids = <int32_t*>self.id_buffer.data
        copy_ids(ids, self.ids)
        memset(self.ids + self.count, 0, SPARE_IDS * sizeof(int32_t))
        self.next_copy = next_copy

    def nearest(
        self, queries, double[:, ::1] distances, int64_t[:, ::1] indices,
        Py_ssize_t first_self=-1, poll=None, int share=0, int n_shares=1, Turns turns=None,
    ):
        """Fill in each query's nearest rows, and return how many rows and boxes were scored."""
        cdef Job job = Job.__new__(Job)
        job.k, job.distances, job.indices = distances.shape[1], &distances[0, 0], &indices[0, 0]
        job.n_queries, job.share, job.n_shares = distances.shape[0], share, n_shares
        self.run(job, queries, first_self, poll, turns)
        return job.effort

    def few_nearest(self, queries, Py_ssize_t k):
        """Return the distances and indices of the nearest rows, with the least overhead."""
        cdef Job job = Job.__new__(Job)
        job.k, job.n_queries = k, len(queries)
        shape = job.n_queries, k
        distances, indices = empty(shape), empty(shape, INT64)
        job.distances, job.indices = <double*>address_of(distances), <int64_t*>address_of(indices)
        self.run(job, queries, -1, None)
        return distances, indices

    def within(
        self, queries, const double[::1] radii, bint by_distance, bint rows_only, Py_ssize_t room,
        Py_ssize_t first_self=-1, poll=None,
    ):
        """Return offsets, indices and distances; raise Crowded past room candidates."""
        cdef Job job = Job.__new__(Job)
        job.radii, job.n_queries, job.by_distance = &radii[0], radii.shape[0], by_distance
        job.rows_only = rows_only and not by_distance
        job.starts = <int64_t*>job.allocate(2 * job.n_queries * sizeof(int64_t))
        job.counts = job.starts + job.n_queries
        if job.n_queries > 1:
            job.room = room
        self.run(job, queries, first_self, poll)
        return ragged_result(job)

    def count_within(self, queries, const double[::1] radii, poll=None):
        """Return the number of rows within each query's radius."""
        cdef Job job = Job.__new__(Job)
        job.radii, job.n_queries = &radii[0], radii.shape[0]
        counts = empty(job.n_queries, INT64)
        job.counts, job.counts_only, job.rows_only = <int64_t*>address_of(counts), True, True
        self.run(job, queries, -1, poll)
        return counts

    cdef run(self, Job job, queries, Py_ssize_t first_self, poll, Turns turns=None):
        job.queries, job.first_self, job.poll = queries, first_self, poll
        self.open(job)
        if turns is not None:
            return self.take_turns(job, turns)
        with nogil:
            self.plan(job, job)
            self.answer(job, Span(0, job.n_queries))

    cdef take_turns(self, Job job, Turns turns):
        if turns.count != job.n_queries:
            raise ValueError("The turns do not match the queries in number.")
        with turns.lock:
            if not turns.is_planned:
                with nogil:
                    self.plan(job, turns)
                turns.order, turns.leaves, turns.is_planned = job.order, job.leaves, True
        job.order, job.leaves = turns.order, turns.leaves
        cdef Span stretch = turns.exchange(Span(0, 0), job.batch)
        with nogil:
            while stretch.count:
                self.answer(job, stretch)
                stretch = turns.exchange(stretch, job.batch)

    cdef open(self, Job job):
        """Take the queries and allocate what the search needs."""
        cdef Py_ssize_t i, width = round_up(self.formula.width + 2, 8)  # room for a padded point
        job.dense_queries = Rows(job.queries)
        if job.dense_queries.count != job.n_queries or job.dense_queries.width != self.rows.width:
            raise ValueError("The queries do not match the rows or the output in shape.")
        self.open_shortlists(job, width)
        job.strip = job.doubles(width * (STRIP + LANES + job.batch))
        job.row_buffer = job.strip + width * STRIP
        for i in range(job.batch):
            job.shortlists[i].query = job.row_buffer + width * (LANES + i)

    cdef open_shortlists(self, Job job, Py_ssize_t doubles_per_query):
        cdef Py_ssize_t i, batch = BATCH_BYTES // (8 * doubles_per_query + 64 * job.k + 1)
        batch = min(batch // TILE_QUERIES * TILE_QUERIES, self.max_batch(job))
        batch = max(min(batch, job.n_queries), 1)
        job.shortlists = <Shortlist*>job.allocate(batch * sizeof(Shortlist))
        job.batch = batch
        for i in range(batch):
            job.shortlists[i].k = job.k + (job.k > 0 and job.first_self >= 0)
            job.reserve(&job.shortlists[i], 2 * job.k + 64)

    cdef Py_ssize_t max_batch(self, Job job) noexcept:
        return MAX_BATCH

    cdef int answer(self, Job job, Span stretch) except -1 nogil:
        cdef Py_ssize_t i, count, start = stretch.start, stop = start + stretch.count
        while start < stop:
            count = min(job.batch, stop - start)
            for i in range(count):
                self.begin(job, &job.shortlists[i], job.take_query(start + i))
            self.search(job, count)
            for i in range(count):  # in two rounds, so that one list's waits overlap another's
                self.close(job, &job.shortlists[i])
            for i in range(count):
                self.finish(job, &job.shortlists[i])
            start += count
        return 0

    cdef int plan(self, Job job, Arena arena) except -1 nogil:
        """Set the order of the queries, if that matters, in memory from this arena."""
        return 0

    cdef int search(self, Job job, Py_ssize_t count) except -1 nogil:
        """Restart the first count shortlists, and offer each the rows within its limit."""
        raise NotImplementedError

    cdef inline int begin(self, Job job, Shortlist* shortlist, Py_ssize_t number) except -1 nogil:
        shortlist.number = number
        if job.k == 0:  # an undefined distance, held as inf, is within no radius
            shortlist.reach = min(job.radii[number], DBL_MAX)
        if self.rows is None:
            return 0
        job.dense_queries.read(number, shortlist.query)
        if not self.formula.accepts(shortlist.query):
            with gil:
                raise Refused
        shortlist.summary = self.formula.summarise(shortlist.query)
        shortlist.is_blank = self.formula.is_angular and shortlist.summary == 0
        return job.spend(8 * self.formula.cost)

    cdef inline void place_queries(
        self, Job job, Py_ssize_t first, Py_ssize_t stop, double* points
    ) noexcept nogil:
        """Lay the points of LANES of the batch's queries side by side, repeating the last."""
        cdef int32_t numbers[LANES]
        cdef Py_ssize_t lane
        for lane in range(LANES):
            numbers[lane] = <int32_t>job.shortlists[min(first + lane, stop - 1)].number
        self.space.read_points(job.dense_queries, numbers, job.row_buffer, points)

    cdef inline int review(self, Job job, Shortlist* shortlist) except -1 nogil:
        """Lower the limit, and keep the list short."""
        tighten(shortlist, job.scratch)
        cdef Py_ssize_t unsettled = shortlist.count - shortlist.settled
        cdef bint needs_distances = shortlist.k == 0 or shortlist.ruler.scoring == FLOORED
        if needs_distances or unsettled > max(2 * shortlist.k, <Py_ssize_t>CROWD):
            self.settle(job, shortlist)
            unsettled = 0
        shortlist.review_at = shortlist.settled + (
            max(unsettled + unsettled // 2 + 1, shortlist.k) if shortlist.k else CROWD
        )
        return 0

    cdef int settle(self, Job job, Shortlist* shortlist) except -1 nogil:
        """Measure every candidate that can still win, and keep those that do."""
        if job.rows_only and shortlist.ruler.scoring == BOUNDED and not shortlist.is_blank:
            self.measure_doubtful(job, shortlist)
        else:
            self.measure_survivors(job, shortlist)
        self.keep_winners(job, shortlist)
        return 0

    cdef int measure_doubtful(self, Job job, Shortlist* shortlist) except -1 nogil:
        """Measure only the candidates near the radius, in the room after the list."""
        cdef Py_ssize_t i, first = shortlist.settled, count = shortlist.count - first, n_doubts = 0
        cdef Reals sure = fill(sure_score(&shortlist.ruler, self.space, shortlist.reach))
        job.reserve(shortlist, count)
        cdef Pairs pairs = skip(shortlist.pairs, first), doubts = skip(pairs, count)
        cdef Reals scores
        cdef unsigned mask
        for i in range((count + LANES - 1) // LANES):
            scores = load(pairs.keys + i * LANES)
            mask = ~mask_at_most(scores, sure) & first_lanes(count - i * LANES)
            list_lanes(job.scratch.places + n_doubts, i, mask)
            n_doubts = put_lanes(doubts, n_doubts, scores, load(pairs.rows + i * LANES), mask)
        memset(pairs.keys, 0, count * sizeof(double))
        if n_doubts:
            shortlist.settled = shortlist.count
            self.measure(job, shortlist, n_doubts)
            shortlist.settled = first
        for i in range(n_doubts):
            pairs.keys[job.scratch.places[i]] = doubts.keys[i]
        return 0

    cdef inline int measure_survivors(self, Job job, Shortlist* shortlist) except -1 nogil:
        cdef Py_ssize_t k = shortlist.k, unsettled = shortlist.count - shortlist.settled
        if k and shortlist.ruler.scoring >= BOUNDED and unsettled > k + k // 4 + STRIP:
            # The true distances of the k most promising halve the slack for the others.
            select(skip(shortlist.pairs, shortlist.settled), unsettled, k, job.scratch)
            self.measure(job, shortlist, k)
            shortlist.settled += k
            narrow_reach(shortlist, self.space, job.scratch)
            drop_above(shortlist, shortlist.limit)
        if shortlist.ruler.scoring != FINAL and shortlist.count > shortlist.settled:
            self.measure(job, shortlist, shortlist.count - shortlist.settled)
        return 0

    cdef int keep_winners(self, Job job, Shortlist* shortlist) except -1 nogil:
        if shortlist.k:
            shortlist.settled = shortlist.count
            narrow_reach(shortlist, self.space, job.scratch)
            shortlist.count = min(shortlist.count, shortlist.k)
        else:
            drop_above(shortlist, shortlist.reach)
            if self.next_copy is not None:
                add_all_copies(job, shortlist, &self.next_copy[0])
            if job.counts_only:
                shortlist.tally += shortlist.count
                shortlist.count = 0
        shortlist.settled = shortlist.count
        return 0

    cdef inline int close(self, Job job, Shortlist* shortlist) except -1 nogil:
        """Measure what the search has left."""
        if shortlist.k == 0:
            return self.settle(job, shortlist)
        if shortlist.count - shortlist.settled > max(shortlist.k, self.formula.lanes):
            tighten(shortlist, job.scratch)
        return 0 if shortlist.is_blank else self.measure_survivors(job, shortlist)

    cdef inline int finish(self, Job job, Shortlist* shortlist) except -1 nogil:
        if shortlist.k == 0:
            return gather_within(job, shortlist)
        if shortlist.is_blank:
            return write_first_rows(job, shortlist)
        if shortlist.count > max(shortlist.k + shortlist.k // 4, <Py_ssize_t>SHORT_LIST):
            self.keep_winners(job, shortlist)
        if not ascends(shortlist.pairs.keys, shortlist.count, may_tie=self.next_copy is not None):
            job.sort(shortlist.pairs, shortlist.count)
        if shortlist.count >= shortlist.k:
            shortlist.reach = shortlist.pairs.keys[shortlist.k - 1]
        if self.next_copy is not None:
            add_nearest_copies(job, shortlist, &self.next_copy[0])
        return write_nearest(job, shortlist, self.formula.kind)

    cdef int measure(self, Job job, Shortlist* shortlist, Py_ssize_t count) except -1 nogil:
        """Replace the scores of the first count unsettled candidates by their distances."""
        cdef Pairs pairs = skip(shortlist.pairs, shortlist.settled)
        shortlist.measured += count
        job.effort += count
        return measure_rows(job, self.formula, self.rows, shortlist, pairs, count)
