# The screened scan: integer codes rule out nearly every row, under a proven bound.
#
# ids[:n_coded] have codes. The others are strays, too far out for the grid, in order of their
# length; a query measures those that the triangle inequality does not rule out.

cdef enum:
    BLOCK_BYTES = 384 << 10  # a block's codes stay in the second-level cache
    MAX_SHIFT = 30
    SEED_GROUPS = 16  # a multiple of every WORD_LANES

cdef struct Aim:
    # How one query's merits read as scores: base - slope * merit.
    double base, slope
    double length  # of the query's point, in steps
    int shift  # a far query is coded on a grid 2 ** shift times as coarse
    bint abandoned  # to the exact scan

cdef struct ScreenState:
    Aim* aims
    int32_t* words
    int32_t* code
    Tile tile


@cython.final
cdef class Screen(Scan):
    cdef Grid grid
    cdef Arena arena
    cdef Buffer panel_buffer, bias_buffer
    cdef int32_t* panels
    cdef int32_t* biases
    cdef Py_ssize_t n_coded
    cdef double max_residual, row_residual, row_length
    cdef const double[::1] stray_lengths

    def __init__(
        self, formula, space, rows, ids, next_copy, const double[::1] centre, double scale,
        bint bytes, double max_residual,
    ):
        Scan.__init__(self, formula, space, rows, ids, next_copy)
        cdef Py_ssize_t width = self.space.width, padded = round_up(self.count, PANEL)
        if width > MAX_CODED_WIDTH or (bytes and not (HAS_DOT8 and self.space.norm == L2)):
            raise ValueError("These rows cannot be coded.")
        self.arena, self.n_coded, self.max_residual = Arena(), self.count, max_residual
        self.grid = Grid(self.space.norm, bytes, round_up(width, max(<int>LANES, 4)),
                         (width + 3) // 4 if bytes else (width + 1) // 2, NULL, scale)
        self.grid.centre = <double*>memcpy(
            self.arena.doubles(self.grid.width), &centre[0], width * sizeof(double)
        )
        self.panel_buffer = Buffer(padded * self.grid.n_words * sizeof(int32_t))
        self.bias_buffer = Buffer(padded * sizeof(int32_t))
        self.panels, self.biases = <int32_t*>self.panel_buffer.data, <int32_t*>self.bias_buffer.data

    def pack(self, const int64_t[::1] panels, double[::1] stray_lengths):
        """Code some panels, noting the length of each stray; return the others' extremes."""
        cdef Arena arena = Arena()
        cdef double* buffer = arena.doubles(self.grid.width)
        cdef double* point = arena.doubles(self.grid.width)
        cdef int32_t* code = <int32_t*>arena.doubles(self.grid.width)
        cdef char* words = <char*>arena.doubles(self.grid.n_words)
        cdef double residual = 0, square = 0
        cdef Py_ssize_t i, slot
        cdef Coded coded
        with nogil:
            for i in range(panels.shape[0] * PANEL):
                slot = panels[i // PANEL] * PANEL + i % PANEL
                self.space.read_point(self.rows, self.ids[min(slot, self.count - 1)], buffer, point)
                coded = round_to_grid(&self.grid, point, self.grid.scale, code)
                if fits(&self.grid, coded, self.max_residual):
                    residual, square = max(residual, coded.residual), max(square, coded.square)
                else:
                    if slot < self.count:
                        stray_lengths[slot] = min(coded.length, 1e100)  # it may have overflowed
                    memset(code, 0, self.grid.width * sizeof(int32_t))
                    coded.square = coded.total = 0
                narrow_code(&self.grid, code, DOT8_OFFSET, words)
                self.store_code(slot, words, coded)
        return residual, sqrt(square)

    cdef inline void store_code(self, Py_ssize_t slot, const char* words, Coded coded) noexcept nogil:
        cdef int32_t* column = self.panels + slot // PANEL * PANEL * self.grid.n_words + slot % PANEL
        cdef double size = coded.square if self.grid.norm == L2 else coded.total
        cdef Py_ssize_t word
        for word in range(self.grid.n_words):
            column[word * PANEL] = read_word(words + 4 * word)
        self.biases[slot] = 0 if self.grid.norm == LINF else <int32_t>(-size / 2)

    def reorder(self, const int32_t[::1] ids, const double[::1] stray_lengths):
        """Take a new order of the ids, which ends in the strays. Changed panels need packing."""
        memcpy(self.ids, &ids[0], self.count * sizeof(int32_t))
        self.n_coded, self.stray_lengths = self.count - len(stray_lengths), stray_lengths
        self.is_shuffled = True

    def seal(self, double row_residual, double row_length):
        """Take the extremes over all panels."""
        self.row_residual, self.row_length = row_residual, row_length

    cdef open(self, Job job):
        Scan.open(self, job)
        cdef Py_ssize_t batch = round_up(job.batch, TILE_QUERIES)
        cdef Py_ssize_t n_merits = (TILE_QUERIES if job.batch > 1 else 1) * BLOCK_ROWS
        cdef ScreenState* state = <ScreenState*>job.allocate(sizeof(ScreenState))
        state.aims = <Aim*>job.allocate(batch * sizeof(Aim))
        state.words = <int32_t*>job.allocate((batch * self.grid.n_words + self.grid.width) * 4)
        state.code = state.words + batch * self.grid.n_words
        state.tile.n_words = self.grid.n_words
        state.tile.merits = <int32_t*>job.allocate(n_merits * sizeof(int32_t))
        job.engine_state = state

    cdef inline Py_ssize_t block_rows(self) noexcept nogil:
        return round_up(min(BLOCK_BYTES // (4 * self.grid.n_words), BLOCK_ROWS, self.count), PANEL)

    cdef int search(self, Job job, Py_ssize_t count) except -1 nogil:
        cdef ScreenState* state = <ScreenState*>job.engine_state
        cdef Shortlist* abandoned[MAX_BATCH]
        cdef Py_ssize_t i, n_abandoned = 0, n_panels = (self.n_coded + PANEL - 1) // PANEL
        cdef Py_ssize_t start = job.share_start(n_panels, 0) * PANEL
        cdef Py_ssize_t stop = min(job.share_start(n_panels, 1) * PANEL, self.n_coded)
        cdef bint has_strays = job.share == job.n_shares - 1 and self.n_coded < self.count
        for i in range(count):
            self.aim(state, &job.shortlists[i], i)
        self.screen(job, count, start, stop)
        for i in range(count):
            if state.aims[i].abandoned:
                abandoned[n_abandoned] = &job.shortlists[i]
                n_abandoned += 1
            elif has_strays and job.shortlists[i].reach >= 0:
                self.add_strays(job, &job.shortlists[i], state.aims[i].length)
        return self.scan(job, abandoned, n_abandoned, start, self.count if has_strays else stop)

    cdef void aim(self, ScreenState* state, Shortlist* shortlist, Py_ssize_t slot) noexcept nogil:
        """Code a query, and work out what its merits prove."""
        cdef Aim* aim = &state.aims[slot]
        cdef Grid* grid = &self.grid
        cdef double unit = 1, rounding = self.space.relative_error
        cdef Coded coded = round_to_grid(grid, shortlist.point, grid.scale, state.code)
        aim.shift, aim.length, aim.abandoned = 0, coded.length, not coded.length < 1e30
        while grid.norm == L2 and not aim.abandoned and not fits(
            grid, coded, 0.6 * sqrt(<double>grid.width)  # rounding alone leaves at most 0.5
        ):
            aim.shift, unit = aim.shift + 1, 2 * unit
            aim.abandoned = aim.shift == MAX_SHIFT
            coded = round_to_grid(grid, shortlist.point, grid.scale / unit, state.code)
        if aim.abandoned:
            memset(state.code, 0, grid.width * sizeof(int32_t))
        narrow_code(grid, state.code, 0, state.words + slot * grid.n_words)

        cdef Ruler ruler = make_ruler(BOUNDED, 2 if grid.norm == L2 else 1, rounding)
        ruler.units_per_gap, ruler.fuzz = grid.scale, 3 * unit
        ruler.query_slack = coded.residual * unit * ruler.stretch
        ruler.row_slack = (self.row_residual * ruler.stretch + rounding * aim.length
                           + grid.scale * self.space.slack_at(shortlist.point, rounding))
        aim.base, aim.slope = coded.total, 2 * unit
        if grid.norm == LINF:
            aim.base, aim.slope = 0, 1
        elif grid.norm == L2:
            aim.base = coded.square * unit * unit
            ruler.shortfall = aim.length * aim.length - aim.base
            ruler.sway = 2 * ruler.query_slack * self.row_length * ruler.stretch + (
                rounding * (aim.length * aim.length + aim.base)
            )
            if grid.bytes:
                aim.base += aim.slope * DOT8_OFFSET * coded.total
        restart(shortlist, ruler, self.space)

    cdef int screen(self, Job job, Py_ssize_t count, Py_ssize_t start, Py_ssize_t stop) except -1 nogil:
        """Take the blocks in a scattered order, so that sorted rows do not keep improving."""
        cdef Py_ssize_t first, block, size = self.block_rows()
        cdef Py_ssize_t turn, n_blocks = (stop - start + size - 1) // size, n_turns = 1
        while n_turns < n_blocks:
            n_turns *= 2
        cdef Py_ssize_t stride = <Py_ssize_t>(0.618 * n_turns) | 1
        for turn in range(n_turns):
            block = start + (turn * stride & (n_turns - 1)) * size
            first = 0
            while first < count and block < stop:
                first += self.screen_tile(job, first, count, block, min(size, stop - block))
            job.spend(count * size * self.grid.n_words / 4.0)
        return 0

    cdef Py_ssize_t screen_tile(
        self, Job job, Py_ssize_t first, Py_ssize_t count, Py_ssize_t start, Py_ssize_t size
    ) except -1 nogil:
        """Screen a block for the queries from first on; return how many that served."""
        cdef ScreenState* state = <ScreenState*>job.engine_state
        cdef Tile* tile = &state.tile
        cdef Aim* aims = state.aims + first
        cdef Py_ssize_t q, served = min(count - first, <Py_ssize_t>TILE_QUERIES)
        cdef Py_ssize_t n_panels = (size + PANEL - 1) // PANEL
        cdef uint64_t hits
        if aims[0].abandoned:
            return 1
        tile.queries = state.words + first * tile.n_words
        for q in range(TILE_QUERIES):
            tile.biases[q], tile.floors[q] = self.biases + start, INT32_MAX
            if q < served and not aims[q].abandoned:
                tile.floors[q] = merit_floor(&aims[q], job.shortlists[first + q].limit)
                if aims[q].shift:
                    coarsen_biases(tile, q, aims[q].shift, size)
        self.score(tile, start, n_panels, served == 1)
        for q in range(served):
            hits = mask_above(tile.hits[q], 0, BLOCK_PANELS) & first_bits(n_panels)
            if hits:
                self.take_hits(job, first + q, q, hits, Span(start, size))
        return served

    cdef inline void score(
        self, Tile* tile, Py_ssize_t start, Py_ssize_t n_panels, bint alone
    ) noexcept nogil:
        cdef const int32_t* panels = self.panels + start * tile.n_words
        if self.grid.bytes:
            score_block(<Dot8*>NULL, tile, panels, n_panels, alone)
        elif self.grid.norm == L2:
            score_block(<Dot16*>NULL, tile, panels, n_panels, alone)
        elif self.grid.norm == L1:
            score_block(<Overlap16*>NULL, tile, panels, n_panels, alone)
        else:
            score_block(<Widest16*>NULL, tile, panels, n_panels, alone)

    cdef inline int take_hits(
        self, Job job, Py_ssize_t slot, Py_ssize_t q, uint64_t panels, Span block
    ) except -1 nogil:
        """Offer the hits in some panels to a shortlist, whose query is the tile's q-th."""
        cdef ScreenState* state = <ScreenState*>job.engine_state
        cdef Shortlist* shortlist = &job.shortlists[slot]
        cdef Aim* aim = &state.aims[slot]
        cdef const int32_t* merits = state.tile.merits + q * BLOCK_ROWS
        cdef const int32_t* ids = self.ids + block.start
        cdef int32_t floor = state.tile.floors[q]
        cdef Py_ssize_t row, panel
        cdef uint64_t mask
        if panels == first_bits((block.count + PANEL - 1) // PANEL) and shortlist.k:
            job.reserve(shortlist, min(block.count, 2 * shortlist.k + 4 + SEED_GROUPS))
            seed(job, shortlist, aim, merits, block.count)
            floor = merit_floor(aim, shortlist.limit)
        while panels:
            panel = lowest_bit(panels) * PANEL
            panels &= panels - 1
            mask = mask_above(merits + panel, floor, PANEL) & first_bits(block.count - panel)
            job.reserve(shortlist, PANEL)
            while mask:
                row = panel + lowest_bit(mask)
                mask &= mask - 1
                offer_one(shortlist, score_of(aim, merits[row]), ids[row])
        if shortlist.count >= shortlist.review_at:
            self.review(job, shortlist)
            # Measuring picked rows costs about three times as much as scanning them.
            aim.abandoned = shortlist.measured > max(self.count // 8, 8 * shortlist.k)
        return 0

    cdef int add_strays(self, Job job, Shortlist* shortlist, double length) except -1 nogil:
        cdef Py_ssize_t slot = self.n_coded, stop
        cdef double reach
        while slot < self.count:
            if slot == self.n_coded:
                tighten(shortlist, job.scratch)
                self.settle(job, shortlist)
            reach = self.space.gap_at(shortlist.reach) * self.grid.scale
            reach = (length + reach + shortlist.ruler.row_slack) * shortlist.ruler.stretch
            stop = min(slot + CROWD // 4, self.count)
            job.reserve(shortlist, stop - slot)
            while slot < stop and self.stray_lengths[slot - self.n_coded] <= reach:
                offer_one(shortlist, 0, self.ids[slot])
                slot += 1
            if shortlist.count > shortlist.settled:
                self.measure(job, shortlist, shortlist.count - shortlist.settled)
                self.keep_winners(job, shortlist)
            if slot < stop:
                break
        return 0


cdef void coarsen_biases(Tile* tile, Py_ssize_t q, int shift, Py_ssize_t size) noexcept nogil:
    """Scale a block's biases to a far query's grid, in the place that its merits will take."""
    cdef int32_t* merits = tile.merits + q * BLOCK_ROWS
    cdef Py_ssize_t i
    for i in range(round_up(size, PANEL)):
        merits[i] = tile.biases[q][i] >> shift
    tile.biases[q] = merits


cdef inline double score_of(const Aim* aim, int32_t merit) noexcept nogil:
    return max(aim.base - aim.slope * merit, 0.0)


cdef inline int32_t merit_floor(const Aim* aim, double limit) noexcept nogil:
    """Every row whose score is within the limit has a merit above this."""
    return <int32_t>min(max((aim.base - limit) / aim.slope - 2, <double>INT32_MIN), INT32_MAX)


cdef void seed(
    Job job, Shortlist* shortlist, const Aim* aim, const int32_t* merits, Py_ssize_t size
) noexcept nogil:
    """Lower the limit before taking a block full of hits.

    The best rows of different groups are different rows, so the k-th among them bounds the k-th
    of all. The groups' scores borrow the room at the end of the shortlist.
    """
    cdef Py_ssize_t i, v, n_groups = round_up(2 * shortlist.k + 4, SEED_GROUPS)
    cdef Pairs groups = skip(shortlist.pairs, shortlist.count)
    cdef int32_t lanes[WORD_LANES]
    cdef Words best
    if 2 * n_groups > size:
        return
    for v in range(n_groups // WORD_LANES):
        best = load_words(merits + v * WORD_LANES)
        for i in range(1, size // n_groups):
            best = max32(best, load_words(merits + i * n_groups + v * WORD_LANES))
        store_words(lanes, best)
        for i in range(WORD_LANES):
            put(groups, v * WORD_LANES + i, score_of(aim, lanes[i]), v * WORD_LANES + i)
    lower_limit(shortlist, kth_key(groups, n_groups, shortlist.k, job.scratch))
