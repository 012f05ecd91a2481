# The screened scan: integer codes rule out nearly every row, under a proven bound. With byte codes
# the sweep hopes for a tighter one, which is checked afterwards.
#
# With a guide, a shallow tree whose leaves are the blocks, a query starts in its own block, and
# skips those whose boxes are out of reach. Rows of very different lengths come in layers instead,
# each a screen with its own grid over a stretch of the same ids. Layers are never divided into
# shares.

cdef Py_ssize_t READING_WIDTH = 8  # reading a distance off a score costs about this many features


@cython.final
cdef class Screen(Scan):
    cdef CodedRows coded
    cdef Tree guide
    cdef Screen outer  # the next layer
    cdef bint may_read_off  # its rows are bytes, and a score bounds a distance on both sides

    def __init__(self, formula, space, rows, ids, next_copy, coded, guide, outer):
        Scan.__init__(self, formula, space, rows, ids, next_copy)
        self.coded, self.guide, self.outer = coded, guide, outer
        self.is_shuffled = guide is not None or outer is not None
        self.may_read_off = (
            self.formula.kind in (EUCLIDEAN, SQEUCLIDEAN, MANHATTAN, CHEBYSHEV)
            and self.rows.view.itemsize == 1 and self.space.mapping == IDENTITY
            and not self.coded.grid.fold
        )
        if outer is not None:
            self.id_buffer, self.ids = self.outer.id_buffer, self.outer.ids

    cdef open(self, Job job):
        Scan.open(self, job)
        cdef Grid* grid = &self.coded.grid
        cdef Sweep* sweep = <Sweep*>job.allocate(sizeof(Sweep) + job.batch * sizeof(Aim))
        cdef Py_ssize_t i, n_merits = min(job.batch, <Py_ssize_t>MAX_TILE) * MERIT_STRIDE
        cdef Lap* laps = <Lap*>job.allocate(grid.n_laps * (job.batch * sizeof(Lap) + sizeof(Size)))
        sweep.aims = <Aim*>(sweep + 1)
        sweep.longest_run = min(round_up(RUN_BYTES // (4 * grid.n_words) or 1, PANEL), RUN_ROWS)
        sweep.merits = <int32_t*>job.allocate(
            (n_merits + (LANES + job.batch) * grid.n_words) * sizeof(int32_t)
        )
        sweep.codes.words, sweep.codes.pitch = sweep.merits + n_merits, LANES
        sweep.codes.sizes = <Size*>(laps + job.batch * grid.n_laps)
        sweep.tile.n_words, sweep.tile.n_credits = grid.n_words, grid.n_credits
        sweep.caution = caution_for(self.coded) if job.k else 1
        for i in range(job.batch):
            sweep.aims[i].words = sweep.codes.words + (LANES + i) * grid.n_words
            sweep.aims[i].laps = laps + i * grid.n_laps
        if grid.bytes and suits_matrix(job.batch, grid.n_words):
            sweep.matrix.sums = <int32_t*>job.allocate(matrix_words(grid.n_laps) * sizeof(int32_t))
            sweep.matrix.queries = sweep.matrix.sums + matrix_words(0)
        if self.coded.boxes.width:
            sweep.leading = <float*>job.allocate(self.coded.boxes.width * MAX_BATCH * sizeof(float))
        job.engine_state = sweep

    cdef int plan(self, Job job, Arena arena) except -1 nogil:
        return 0 if self.guide is None else self.guide.plan(job, arena)

    cdef int search(self, Job job, Py_ssize_t count) except -1 nogil:
        cdef Sweep* sweep = <Sweep*>job.engine_state
        cdef Shortlist* abandoned[MAX_BATCH]
        cdef Py_ssize_t i, n_abandoned = 0
        for i in range(count):
            sweep.aims[i].abandoned = False
        self.sweep_layers(job, sweep, count, True)
        for i in range(count):
            abandoned[n_abandoned] = &job.shortlists[i]
            n_abandoned += sweep.aims[i].abandoned
        if job.n_shares == 1:
            return self.scan(job, abandoned, n_abandoned, 0, self.count)
        return self.scan(job, abandoned, n_abandoned, self.coded.starts[sweep.first],
                         self.coded.starts[sweep.after])

    cdef int sweep_layers(
        self, Job job, Sweep* sweep, Py_ssize_t count, bint is_first
    ) except -1 nogil:
        cdef Py_ssize_t i
        sweep.first = job.share_start(self.coded.n_blocks, 0)
        sweep.after = job.share_start(self.coded.n_blocks, 1)
        for i in range(count):
            if i % LANES == 0:
                self.place_queries(job, i, count, job.strip)
                code_queries(&sweep.aims[i], min(count - i, <Py_ssize_t>LANES), self.coded,
                             job.strip, &sweep.codes)
            self.enlist(job, sweep, i, is_first)
        self.sweep_share(job, sweep, count)
        if sweep.caution < 1 and self.recall_hasty(job, sweep, count):
            self.sweep_share(job, sweep, count)
        return 0 if self.outer is None else self.outer.sweep_layers(job, sweep, count, False)

    cdef int sweep_share(self, Job job, Sweep* sweep, Py_ssize_t count) except -1 nogil:
        cdef Py_ssize_t i
        sweep.n_judged = self.count if self.is_shuffled else self.count // 8
        if self.guide is None:
            self.sweep_plainly(job, sweep, count)
        else:
            self.sweep_guided(job, sweep, count)
        for i in range(count if self.coded.strays.shape[0] else 0):
            if sweep.limits[i] >= 0 and job.shortlists[i].reach >= 0:
                self.add_strays(job, &job.shortlists[i], sweep.aims[i].length,
                                self.coded.starts[sweep.first], self.coded.starts[sweep.after])
        return 0

    cdef int recall_hasty(self, Job job, Sweep* sweep, Py_ssize_t count) except -1 nogil:
        """Settle every list, and leave in the sweep only those whose limit has proved too low.

        Return whether there are any. If there are many, later batches keep the whole margin.
        """
        cdef Py_ssize_t i, n_hasty = 0
        cdef Shortlist* shortlist
        cdef double proven
        for i in range(count):
            shortlist, sweep.limits[i] = &job.shortlists[i], -1
            if sweep.aims[i].abandoned or shortlist.is_blank:
                continue
            self.close(job, shortlist)
            self.keep_winners(job, shortlist)
            proven = limit_from_distance(&shortlist.ruler, self.space, shortlist.reach)
            if shortlist.limit < proven:
                restart(shortlist, shortlist.ruler, self.space)
                set_caution(&shortlist.ruler, &self.coded.grid, 1)
                shortlist.limit = proven
                self.follow_limit(sweep, shortlist, i)
                n_hasty += 1
        if n_hasty > count // 16:
            sweep.caution = 1
        return n_hasty > 0

    cdef inline int enlist(
        self, Job job, Sweep* sweep, Py_ssize_t i, bint is_first
    ) except -1 nogil:
        cdef Shortlist* shortlist = &job.shortlists[i]
        cdef Aim* aim = &sweep.aims[i]
        cdef Py_ssize_t j
        cdef Ruler ruler = take_aim(aim, self.coded, self.space, shortlist.query, &sweep.codes,
                                    i % LANES)
        set_caution(&ruler, &self.coded.grid, sweep.caution)
        if is_first or aim.abandoned or (shortlist.is_blank and shortlist.k):
            restart(shortlist, ruler, self.space)
        else:
            self.close(job, shortlist)
            self.keep_winners(job, shortlist)
            resume(shortlist, ruler, self.space)
        self.follow_limit(sweep, shortlist, i)
        aim.home = -1 if self.guide is None else (
            job.leaves[shortlist.number] - self.coded.n_blocks
        )
        for j in range(self.coded.boxes.width):
            sweep.leading[j * MAX_BATCH + i] = sweep.codes.leading[j][i % LANES] * aim.unit
        return 0

    cdef inline void follow_limit(
        self, Sweep* sweep, const Shortlist* shortlist, Py_ssize_t i
    ) noexcept nogil:
        set_floors(&sweep.aims[i], &self.coded.grid, shortlist.limit)
        sweep.limits[i] = box_limit(&sweep.aims[i], &self.coded.grid, shortlist)

    cdef int sweep_plainly(self, Job job, Sweep* sweep, Py_ssize_t count) except -1 nogil:
        """Take blocks in a scattered order, so that sorted rows do not keep improving.

        A radius has no limit to improve, and in their own order its rows need no sorting.
        """
        cdef Py_ssize_t following, block = sweep.first, n_rows = 0
        for _ in range(sweep.after - sweep.first):
            following = successor(sweep, block, 0.618 if job.k else 0)
            n_rows += self.coded.starts[block + 1] - self.coded.starts[block]
            sweep.n_judged = max(n_rows, sweep.n_judged)
            self.visit(job, sweep, block, call_crew(sweep, everyone(count), block), following)
            block = following
        return 0

    cdef int sweep_guided(self, Job job, Sweep* sweep, Py_ssize_t count) except -1 nogil:
        """Take each query's own block, then the others, outwards from the batch's middle."""
        cdef Py_ssize_t i, n_crew = 0
        cdef int depth = self.guide.layout.depth
        for i in range(count):
            sweep.crew[n_crew] = <int>i
            n_crew += sweep.limits[i] >= 0
            if i + 1 == count or sweep.aims[i + 1].home != sweep.aims[i].home:
                self.visit(job, sweep, sweep.aims[i].home, n_crew, -1)
                n_crew = 0
        sweep.origin = sweep.aims[count // 2].home
        return self.descend(job, sweep, 1, depth, everyone(count))

    cdef int descend(
        self, Job job, Sweep* sweep, Py_ssize_t node, int height, Party party
    ) except -1 nogil:
        """Take the blocks under a node to the queries that can reach them, two levels a step."""
        cdef int levels = 2 - height % 2, last = (1 << levels) - 1
        cdef Py_ssize_t i, child, block
        cdef Party parties[BROOD]
        near_boxes(&self.coded.boxes, node << levels & -BROOD, sweep.leading, sweep.limits, party,
                   parties)
        for i in range(last + 1):
            child = (node << levels) + (i ^ ((sweep.origin >> (height - levels)) & last))
            block, party = child - self.coded.n_blocks, parties[child & (BROOD - 1)]
            if block >= 0:
                self.visit(job, sweep, block, call_crew(sweep, party, block), -1)
            elif not is_empty(party):
                self.descend(job, sweep, child, height - levels, party)
        return 0

    cdef int visit(
        self, Job job, Sweep* sweep, Py_ssize_t block, Py_ssize_t n_crew, Py_ssize_t following
    ) except -1 nogil:
        """Take a block to the crew. The following block is -1 if it is not known."""
        cdef Py_ssize_t q, size, start, stop = self.coded.starts[block + 1]
        cdef const int32_t* ahead
        cdef Run run = Run(self.coded.starts[block], self.coded.first_panels[block], 0)
        while n_crew and run.place < stop:
            run.count, start = min(sweep.longest_run, stop - run.place), 0
            if MATRIX_SIDE:
                ahead = NULL
                if run.place + run.count < stop:
                    ahead = self.coded.words_of((run.panel + run.count // PANEL) * PANEL)
                elif following >= 0:
                    ahead = self.coded.words_of(self.coded.first_panels[following] * PANEL)
                look_ahead(&sweep.matrix, ahead, sweep.tile.n_words, n_crew)
            while start < n_crew:
                size = self.score_tile(sweep, &sweep.crew[start], n_crew - start, run)
                for q in range(size):
                    if sweep.tile.hits[q]:
                        self.take_hits(job, sweep, sweep.crew[start + q], q, run)
                start += size
            job.spend(n_crew * run.count * (self.coded.grid.n_words + 2) / 4.0)
            run.place, run.panel = run.place + run.count, run.panel + run.count // PANEL
        return 0

    cdef inline Py_ssize_t score_tile(
        self, Sweep* sweep, const int* crew, Py_ssize_t n_crew, Run run
    ) noexcept nogil:
        """Score a run for the first of some queries, and return how many those are."""
        cdef Tile* tile = &sweep.tile
        cdef Py_ssize_t q, size = min(n_crew, <Py_ssize_t>MAX_TILE)
        cdef Py_ssize_t n_panels = (run.count + PANEL - 1) // PANEL
        cdef bint uses_matrix = self.coded.grid.bytes and suits_matrix(size, tile.n_words)
        cdef Aim* aim
        if not uses_matrix:  # a whole tile takes as long as three queries alone
            size = min(n_crew, <Py_ssize_t>TILE_QUERIES) if n_crew > 2 else 1
        tile.panels = self.coded.words_of(run.panel * PANEL)
        for q in range(size if uses_matrix or size == 1 else TILE_QUERIES):  # the last fills it
            aim = &sweep.aims[crew[min(q, size - 1)]]
            tile.queries[q], tile.laps[q], tile.floors[q] = aim.words, aim.laps, aim.floor
            tile.merits[q] = sweep.merits + min(q, size - 1) * MERIT_STRIDE
            tile.biases[q], tile.hits[q] = self.coded.biases + run.panel * PANEL, 0
            if aim.unit != 1:
                scale_biases(tile, q, aim.unit, run.count)
        if uses_matrix:
            score_matrix(&sweep.matrix, tile, n_panels, size)
        else:
            self.coded.score(tile, n_panels, size == 1)
        return size

    cdef int take_hits(
        self, Job job, Sweep* sweep, Py_ssize_t i, Py_ssize_t q, Run run
    ) except -1 nogil:
        """Offer the hits of a run to the batch's query i, which is the tile's query q."""
        cdef Shortlist* shortlist = &job.shortlists[i]
        cdef Aim* aim = &sweep.aims[i]
        cdef int32_t* merits = sweep.tile.merits[q]
        cdef const uint64_t* occupied = self.coded.occupied + run.panel
        cdef uint64_t panels = sweep.tile.hits[q]
        cdef int32_t floor = aim.floor
        cdef double limit = shortlist.limit
        cdef int32_t hits[RUN_ROWS + LANES]
        cdef bint is_full = panels == first_bits((run.count + PANEL - 1) // PANEL)
        if is_full and shortlist.k and shortlist.ruler.scoring == BOUNDED:
            seed(job, shortlist, aim, merits, occupied, round_up(run.count, PANEL))
            floor = merit_floor(aim, aim.base, shortlist.limit)
            panels = panels_above(merits, floor, (run.count + PANEL - 1) // PANEL)
        cdef Py_ssize_t count = list_hits(merits, floor, panels, occupied, hits)
        job.reserve(shortlist, count)
        offer_hits(shortlist, aim, merits, self.ids + run.place, hits, count)
        if shortlist.count >= shortlist.review_at:
            self.review(job, shortlist)
            # Measuring picked rows costs about three times as much as scanning them.
            aim.abandoned |= shortlist.measured > max(sweep.n_judged // 3, 8 * shortlist.k)
        if shortlist.limit < limit or aim.abandoned:
            self.follow_limit(sweep, shortlist, i)
        return 0

    cdef int measure(self, Job job, Shortlist* shortlist, Py_ssize_t count) except -1 nogil:
        if self.may_read_off and read_off_distances(
            job, self.formula, shortlist, shortlist.pairs.keys + shortlist.settled, count
        ):
            shortlist.measured += count * READING_WIDTH // max(self.rows.width, READING_WIDTH)
            job.effort += count
            return job.spend(count * READING_WIDTH)
        return Scan.measure(self, job, shortlist, count)

    cdef int add_strays(
        self, Job job, Shortlist* shortlist, double length, Py_ssize_t start, Py_ssize_t stop
    ) except -1 nogil:
        """Measure the strays among ids[start:stop] that the triangle inequality leaves."""
        cdef Py_ssize_t i = 0, end = 0, n_strays = self.coded.strays.shape[0]
        cdef double reach
        tighten(shortlist, job.scratch)
        self.settle(job, shortlist)
        while i == end < n_strays:
            reach = self.space.gap_at(shortlist.reach) * self.coded.grid.scale
            reach = (length + reach + shortlist.ruler.row_slack) * shortlist.ruler.stretch
            end = min(i + CROWD // 4, n_strays)
            job.reserve(shortlist, end - i)
            while i < end and self.coded.stray_lengths[i] <= reach:
                if start <= self.coded.strays[i] < stop:
                    offer_one(shortlist, 0, self.ids[self.coded.strays[i]])
                i += 1
            if shortlist.count > shortlist.settled:  # with no scores to read off
                Scan.measure(self, job, shortlist, shortlist.count - shortlist.settled)
                self.keep_winners(job, shortlist)
        return 0
