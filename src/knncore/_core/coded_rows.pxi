# The screen's copy of the rows: integer codes in panels, grouped into blocks.
#
# Block b holds ids[starts[b]:starts[b + 1]], in the panels from first_panels[b] on. A slot of a
# panel is vacant if it is padding, or if its row is a stray, too far out for the grid.

@cython.final
cdef class CodedRows:
    cdef Grid grid
    cdef double max_residual  # beyond which a row is a stray
    cdef Py_ssize_t n_features, n_blocks
    cdef const int64_t[::1] starts
    cdef int64_t[::1] first_panels
    cdef Arena arena
    cdef Buffer panel_buffer
    cdef int32_t* panels
    cdef int32_t* biases  # for each slot
    cdef uint64_t* occupied  # for each panel, a mask of its slots
    # NULL, or boxes[node][low, high][feature] around the codes. As in the tree, node 1 is the root,
    # and block b is node n_blocks + b.
    cdef double* boxes

    # Known once every block is packed.
    cdef readonly double residual, length  # the largest among the coded rows, in steps
    cdef const int64_t[::1] strays  # places in ids, from the shortest stray to the longest
    cdef const double[::1] stray_lengths

    def __cinit__(
        self, Space space, starts, const double[::1] centre, double scale, bint bytes,
        double max_residual, bint has_boxes,
    ):
        cdef Py_ssize_t width = space.width
        if width > MAX_CODED_WIDTH or (bytes and not (HAS_DOT8 and space.norm == L2)):
            raise ValueError("These rows cannot be coded.")
        self.arena, self.max_residual, self.n_features = Arena(), max_residual, width
        self.grid = Grid(space.norm, bytes, round_up(width, max(<int>LANES, 4)),
                         (width + 3) // 4 if bytes else (width + 1) // 2, NULL, scale)
        self.grid.centre = <double*>memcpy(
            self.arena.doubles(self.grid.width), &centre[0], width * sizeof(double)
        )
        self.starts, self.n_blocks = starts, len(starts) - 1
        self.first_panels = np.empty_like(starts)
        cdef Py_ssize_t block, n_panels = 0
        for block in range(self.n_blocks):
            self.first_panels[block] = n_panels
            n_panels += (self.starts[block + 1] - self.starts[block] + PANEL - 1) // PANEL
        self.first_panels[self.n_blocks] = n_panels
        self.panel_buffer = Buffer(n_panels * (PANEL * (self.grid.n_words + 1) * 4 + 8))
        self.panels = <int32_t*>self.panel_buffer.data
        self.biases = self.panels + n_panels * PANEL * self.grid.n_words
        self.occupied = <uint64_t*>(self.biases + n_panels * PANEL)
        if has_boxes:
            self.boxes = self.arena.doubles(self.n_blocks * 4 * self.grid.width)

    def pack(self, Engine engine, Py_ssize_t start, Py_ssize_t stop, double[::1] stray_lengths):
        """Code some blocks, noting each stray's length; return the coded rows' extremes."""
        cdef Arena arena = Arena()
        cdef double* point = arena.doubles(4 * self.grid.width)
        cdef double* buffer = point + self.grid.width
        cdef int32_t* code = <int32_t*>(buffer + self.grid.width)
        cdef double residual = 0, square = 0
        cdef Py_ssize_t block, place, slot, ahead = 1 if self.n_features > 128 else STRIP
        cdef Coded coded
        with nogil:
            for block in range(start, stop):
                slot = self.open_block(block)
                for place in range(self.starts[block], self.starts[block + 1]):
                    engine.rows.fetch(engine.ids[place + ahead])
                    engine.space.read_point(engine.rows, engine.ids[place], buffer, point)
                    coded = round_to_grid(&self.grid, point, self.grid.scale, code)
                    if fits(&self.grid, coded, self.max_residual):
                        residual, square = max(residual, coded.residual), max(square, coded.square)
                        self.occupy(block, slot, code, coded)
                    else:
                        stray_lengths[place] = min(coded.length, 1e100)  # it may have overflowed
                        self.vacate(slot)
                    slot += 1
                for slot in range(slot, round_up(slot, PANEL)):
                    self.vacate(slot)
        return residual, sqrt(square)

    def seal(self, double residual, double length, strays, stray_lengths):
        """Take what the packing of all blocks has found."""
        self.residual, self.length = residual, length
        self.strays, self.stray_lengths = strays, stray_lengths
        cdef Py_ssize_t node, j, width = self.grid.width
        for node in range(self.n_blocks - 1 if self.boxes else 0, 0, -1):
            for j in range(width):
                self.box(node)[j] = min(self.box(2 * node)[j], self.box(2 * node + 1)[j])
            for j in range(width, 2 * width):
                self.box(node)[j] = max(self.box(2 * node)[j], self.box(2 * node + 1)[j])

    cdef inline double* box(self, Py_ssize_t node) noexcept nogil:
        return self.boxes + 2 * node * self.grid.width

    cdef inline Py_ssize_t open_block(self, Py_ssize_t block) noexcept nogil:
        """Start a block with an empty box and every slot occupied; return its first slot."""
        cdef Py_ssize_t j, width = self.grid.width, first = self.first_panels[block]
        memset(self.occupied + first, 0xFF, (self.first_panels[block + 1] - first) * 8)
        for j in range(width if self.boxes else 0):
            self.box(self.n_blocks + block)[j] = INFINITY
            self.box(self.n_blocks + block)[width + j] = -INFINITY
        return first * PANEL

    cdef inline int32_t* words_of(self, Py_ssize_t slot) noexcept nogil:
        return self.panels + slot // PANEL * PANEL * self.grid.n_words + slot % PANEL

    cdef inline void occupy(
        self, Py_ssize_t block, Py_ssize_t slot, int32_t* code, Coded coded
    ) noexcept nogil:
        """Store a code, which is followed by room for its narrow form."""
        cdef Py_ssize_t i, width = self.grid.width, n_words = self.grid.n_words
        cdef int32_t* words = self.words_of(slot)
        cdef double size = coded.square if self.grid.norm == L2 else coded.total
        cdef double* low
        narrow_code(&self.grid, code, DOT8_OFFSET, code + width)
        for i in range(n_words):
            words[i * PANEL] = read_word(code + width + i)
        self.biases[slot] = 0 if self.grid.norm == LINF else <int32_t>(-size / 2)
        for i in range(width // LANES if self.boxes else 0):
            low = self.box(self.n_blocks + block) + i * LANES
            store(low, minimum(load(low), load(code + i * LANES)))
            store(low + width, maximum(load(low + width), load(code + i * LANES)))

    cdef inline void vacate(self, Py_ssize_t slot) noexcept nogil:
        cdef int32_t* words = self.words_of(slot)
        cdef Py_ssize_t i
        for i in range(self.grid.n_words):
            words[i * PANEL] = 0
        self.biases[slot] = 0 if self.grid.norm == LINF else INT32_MIN // 2
        self.occupied[slot // PANEL] &= ~(1ULL << slot % PANEL)

    cdef inline void score(
        self, Tile* tile, Py_ssize_t panel, Py_ssize_t n_panels, bint alone
    ) noexcept nogil:
        cdef const int32_t* panels = self.panels + panel * PANEL * tile.n_words
        if self.grid.bytes:
            score_run(<Dot8*>NULL, tile, panels, n_panels, alone)
        elif self.grid.norm == L2:
            score_run(<Dot16*>NULL, tile, panels, n_panels, alone)
        elif self.grid.norm == L1:
            score_run(<Overlap16*>NULL, tile, panels, n_panels, alone)
        else:
            score_run(<Widest16*>NULL, tile, panels, n_panels, alone)

    cdef uint64_t near_box(
        self, Py_ssize_t node, const double* codes, const double* limits, uint64_t asked
    ) noexcept nogil:
        """Of the asked queries, those that have a node's box within their limit."""
        cdef const double* low = self.box(node)
        cdef Query box = Query(low, self.n_features, low + self.grid.width, 0)
        if self.grid.norm == L2:
            return near_box(<Squared*>NULL, &box, codes, limits, asked)
        if self.grid.norm == L1:
            return near_box(<Absolute*>NULL, &box, codes, limits, asked)
        return near_box(<Largest*>NULL, &box, codes, limits, asked)


cdef inline uint64_t near_box(
    NormTerm* term, const Query* box, const double* codes, const double* limits, uint64_t asked
) noexcept nogil:
    """The box's corners are its values and factors. Feature j is at codes[j * MAX_BATCH]."""
    cdef Sums sums[STRIP_VECTORS]
    cdef Reals code, nearest
    cdef Py_ssize_t j, v, start
    cdef uint64_t mask = 0, left = asked
    while left:
        start = lowest_bit(left) // STRIP * STRIP
        left &= ~(first_bits(STRIP) << start)
        for v in range(STRIP_VECTORS):
            sums[v].main = sums[v].divisor = fill(0)
        for j in range(box.width):
            for v in range(STRIP_VECTORS):
                code = load(codes + j * MAX_BATCH + start + v * LANES)
                nearest = minimum(maximum(code, fill(box.values[j])), fill(box.factors[j]))
                accumulate(term, &sums[v], nearest, code, box, j)
        for v in range(STRIP_VECTORS):
            mask |= <uint64_t>mask_at_most(sums[v].main, load(limits + start)) << start
            start += LANES
    return mask & asked
