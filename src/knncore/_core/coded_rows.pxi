# The screen's copy of the rows: integer codes in panels, grouped into blocks.
#
# Block b holds ids[starts[b]:starts[b + 1]], in the panels from first_panels[b] on. A slot of a
# panel is vacant if it is padding, or if its row is a stray, too far out for the grid.

cdef struct Desk:
    # One thread's work in hand.
    Codes codes
    Hull hull
    Reals residual, square, lap_square  # the largest among the coded rows
    double* points
    double* buffer
    Pairs strays  # their lengths, and their places in ids
    Py_ssize_t n_strays


@cython.final
cdef class CodedRows:
    cdef Grid grid
    cdef Boxes boxes
    cdef double max_residual  # beyond which a row is a stray
    cdef Py_ssize_t n_blocks, row_words
    cdef const int32_t[::1] starts
    cdef int32_t[::1] first_panels
    cdef Arena arena
    cdef Buffer panel_buffer
    cdef int32_t* panels
    cdef int32_t* biases  # for each slot
    cdef uint64_t* occupied  # for each panel, a mask of its slots

    # Known once every block is packed.
    cdef double residual, length, lap_length  # the largest among the coded rows, in steps
    cdef const int64_t[::1] strays  # places in ids, from the shortest stray to the longest
    cdef const double[::1] stray_lengths

    def __cinit__(
        self, Space space, const double[::1] centre, double scale, bint bytes, double max_residual,
        int fold, starts, const int32_t[::1] order, bint has_credits, bint has_boxes,
    ):
        cdef Py_ssize_t block, n_panels = 0
        cdef bint overflows = (bytes or space.norm == L1) and space.width > MAX_CODED_WIDTH
        if overflows or (bytes and not (DOT8_BITS and space.norm == L2)):
            raise ValueError("These rows cannot be coded.")
        self.arena, self.max_residual, self.grid.fold = Arena(), max_residual, fold
        self.grid.norm, self.grid.bytes, self.grid.scale = space.norm, bytes, scale
        lay_out_codes(&self.grid, self.arena, centre, order)
        self.grid.n_credits = self.grid.n_laps - 1 if has_credits else 0
        self.row_words = self.grid.n_words + self.grid.n_credits
        self.starts, self.n_blocks = starts, len(starts) - 1
        self.first_panels = np.empty_like(starts)
        for block in range(self.n_blocks):
            self.first_panels[block] = n_panels
            n_panels += (self.starts[block + 1] - self.starts[block] + PANEL - 1) // PANEL
        self.first_panels[self.n_blocks] = n_panels
        cdef Py_ssize_t overhang = PANEL * LAP * 4 if MATRIX_SIDE else 0  # of a whole last lap
        self.panel_buffer = Buffer(n_panels * (PANEL * (self.row_words + 1) * 4 + 8) + overhang)
        self.panels = <int32_t*>self.panel_buffer.data
        self.biases = self.panels + n_panels * PANEL * self.row_words
        self.occupied = <uint64_t*>(self.biases + n_panels * PANEL)
        cdef Py_ssize_t box_width = min(space.width, <Py_ssize_t>MAX_BOX_WIDTH) if has_boxes else 0
        self.boxes = Boxes(space.norm, box_width, <float*>self.arena.allocate(
            4 * self.n_blocks * box_width * sizeof(float)
        ))

    def pack(self, Engine engine, Py_ssize_t start, Py_ssize_t stop):
        """Code some blocks. Return the coded rows' extremes, and the strays' lengths and places."""
        strays = np.empty((2, self.starts[stop] - self.starts[start] + 1))
        cdef double[:, ::1] room = strays
        cdef Arena arena = Arena()
        cdef Desk* desk = <Desk*>arena.allocate(sizeof(Desk))
        cdef Py_ssize_t block
        desk.points = arena.doubles((self.grid.width + 1) * LANES)
        desk.buffer = arena.doubles(self.grid.width * LANES)
        desk.codes.sizes = <Size*>arena.allocate(self.grid.n_laps * sizeof(Size))
        desk.strays = Pairs(&room[0, 0], &room[1, 0])
        desk.codes.pitch, desk.codes.are_rows = PANEL, True
        desk.codes.pace = engine.rows.width * engine.rows.view.itemsize // self.grid.n_laps + 1
        with nogil:
            for block in range(start, stop):
                self.pack_block(engine, desk, block)
        extremes = (max_of_lanes(desk.residual), sqrt(max_of_lanes(desk.square)),
                    sqrt(max_of_lanes(desk.lap_square)))
        return extremes, strays[:, :desk.n_strays].copy()

    def seal(self, extremes, strays, stray_lengths):
        """Take what the packing of all blocks has found."""
        self.residual, self.length, self.lap_length = extremes
        self.strays, self.stray_lengths = strays, stray_lengths
        box_groups(&self.boxes, self.n_blocks)

    cdef void pack_block(self, Engine engine, Desk* desk, Py_ssize_t block) noexcept nogil:
        cdef Py_ssize_t lane, place = self.starts[block], stop = self.starts[block + 1]
        cdef Py_ssize_t first = self.first_panels[block], after = self.first_panels[block + 1]
        cdef Py_ssize_t slot = first * PANEL, lead = LANES + 256 // self.grid.width
        memset(self.occupied + first, 0xFF, (after - first) * 8)
        open_hull(&desk.hull, self.boxes.width)
        while place < stop:
            for lane in range(LANES):
                desk.codes.ahead[lane] = engine.rows.address(
                    engine.ids[min(place + lead + lane, engine.count)]
                )
            engine.space.read_points(engine.rows, engine.ids + place, desk.buffer, desk.points)
            self.pack_lanes(desk, place, slot, first_lanes(stop - place))
            place, slot = place + LANES, slot + LANES
        for slot in range(slot, after * PANEL):
            self.vacate(slot)
        set_box(&self.boxes, self.n_blocks + block, &desk.hull)

    cdef inline void pack_lanes(
        self, Desk* desk, Py_ssize_t place, Py_ssize_t slot, unsigned present
    ) noexcept nogil:
        """Code the points at hand into LANES slots."""
        cdef Grid* grid = &self.grid
        cdef Codes* codes = &desk.codes
        codes.words = self.words_of(slot)
        round_to_grid(grid, desk.points, fill(grid.scale), codes)
        self.set_biases(codes, slot)
        cdef Reals residual = load(&codes.residuals[0]), spoiler = fill(0)
        cdef Reals square = load(&codes.sizes[grid.n_laps - 1].square[0])
        cdef unsigned fitting = present & mask_at_most(residual, fill(self.max_residual))
        if grid.norm == L2 and not grid.bytes:
            fitting &= mask_at_most(square, fill(<double>MAX_CODE_NORM * MAX_CODE_NORM))
        if fitting != ALL_LANES:
            spoiler = self.set_aside(desk, place, slot, present, fitting)
        desk.residual = maximum(add(residual, spoiler), desk.residual)
        desk.square = maximum(add(square, spoiler), desk.square)
        desk.lap_square = maximum(add(load(&codes.lap_squares[0]), spoiler), desk.lap_square)
        grow_hull(&desk.hull, self.boxes.width, codes, spoiler)

    cdef inline void set_biases(self, const Codes* codes, Py_ssize_t slot) noexcept nogil:
        cdef Reals whole = half_size(&self.grid, codes, self.grid.n_laps - 1)
        cdef Py_ssize_t lap
        store(self.biases + slot, subtract(fill(0), whole))
        for lap in range(self.grid.n_credits):
            store(codes.words + (self.grid.n_words + lap) * PANEL,
                  subtract(whole, half_size(&self.grid, codes, lap)))

    cdef Reals set_aside(
        self, Desk* desk, Py_ssize_t place, Py_ssize_t slot, unsigned present, unsigned fitting
    ) noexcept nogil:
        """Vacate the lanes that don't fit. Return NaN in those, and 0 in the others."""
        cdef double lengths[LANES]
        cdef double spoiler[LANES]
        cdef Py_ssize_t lane
        store(&lengths[0], length_in_steps(&self.grid, self.grid.norm, desk.points))
        for lane in range(LANES):
            spoiler[lane] = 0 if fitting >> lane & 1 else NAN
            if not fitting >> lane & 1:
                self.vacate(slot + lane)
            if (present & ~fitting) >> lane & 1:
                # The length may have overflowed.
                put(desk.strays, desk.n_strays, min(lengths[lane], 1e100), place + lane)
                desk.n_strays += 1
        return load(&spoiler[0])

    cdef inline int32_t* words_of(self, Py_ssize_t slot) noexcept nogil:
        return self.panels + slot // PANEL * PANEL * self.row_words + slot % PANEL

    cdef inline void vacate(self, Py_ssize_t slot) noexcept nogil:
        cdef int32_t* words = self.words_of(slot)
        cdef Py_ssize_t i
        for i in range(self.row_words):
            words[i * PANEL] = 0
        self.biases[slot] = 0 if self.grid.norm == LINF else INT32_MIN // 2
        self.occupied[slot // PANEL] &= ~(1ULL << slot % PANEL)

    cdef inline void score(self, Tile* tile, Py_ssize_t n_panels, bint alone) noexcept nogil:
        if self.grid.bytes:
            score_run(<Dot8*>NULL, tile, n_panels, alone)
        elif self.grid.norm == L2:
            score_run(<Dot16*>NULL, tile, n_panels, alone)
        elif self.grid.norm == L1:
            score_run(<Overlap16*>NULL, tile, n_panels, alone)
        else:
            score_run(<Widest16*>NULL, tile, n_panels, alone)
