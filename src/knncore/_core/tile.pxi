# The screen's register tile: a few queries against one panel of coded rows.
#
#     panel[word][row], with two int16 or four int8 features to a word
#
# A row's integer "merit" is higher the nearer it is:
#     L2    q.x - |x|²/2               gap² = |q|² - 2 * merit
#     L1    sum(min(q, x)) - sum(x)/2  gap = sum(q) - 2 * merit
#     LINF  -max|q - x|                gap = -merit
#
# The words are taken in laps. After one, a row's merit plus its "credit" is its merit on the
# features so far, whose gap can only grow: a tile may stop there if that already has no hit.

cdef enum:
    PANEL = TILE_VECTORS * WORD_LANES
    LAP = 16  # words; a longer lap would need coarser byte codes under 16-bit sums
    MAX_TILE = MATRIX_SIDE + TILE_QUERIES * (MATRIX_SIDE == 0)  # queries

cdef struct Dot16:
    char tag
cdef struct Dot8:
    char tag
cdef struct Overlap16:
    char tag
cdef struct Widest16:
    char tag

ctypedef fused Step:
    Dot16
    Dot8
    Overlap16
    Widest16

cdef struct Alone:
    char tag
cdef struct Together:
    char tag
cdef struct OneLap:  # together, on rows so short that the loop over laps would cost a tenth
    char tag

ctypedef fused Shape:
    Alone
    Together
    OneLap

cdef struct Lap:
    # What a query needs for one lap.
    int32_t start  # of 16-bit sums
    int32_t floor  # merits above this are hits
    double base  # of the scores

cdef struct Tile:
    # Some queries, on a run of at most 64 panels.
    const int32_t* queries[MAX_TILE]
    const Lap* laps[MAX_TILE]
    const int32_t* biases[MAX_TILE]  # where the merits of the run's rows start from
    int32_t* merits[MAX_TILE]
    int32_t floors[MAX_TILE]  # of the last lap
    uint64_t hits[MAX_TILE]  # masks of panels
    const int32_t* panels
    Py_ssize_t n_words, n_credits  # of each row; in a panel the credits follow the words


cdef inline int size_of(Shape* shape) noexcept nogil:
    return 1 if Shape is Alone else TILE_QUERIES


cdef inline Words advance(Step* step, Words merits, Words rows, Words query) noexcept nogil:
    if Step is Dot16:
        return dot16(merits, rows, query)
    elif Step is Dot8:
        return dot8(merits, rows, query)
    elif Step is Overlap16:
        return add_halves(merits, min16(rows, query))
    else:
        return max16(merits, gap16(rows, query))


cdef inline Words merit_of(Step* step, Words sums) noexcept nogil:
    return negated_max_half(sums) if Step is Widest16 else sums


cdef inline void add_words(
    Step* step, Shape* shape, Words sums[][TILE_VECTORS], const Tile* tile, const int32_t* panel,
    Py_ssize_t word, Py_ssize_t stop,
) noexcept nogil:
    cdef Words rows[TILE_VECTORS]
    cdef Words query
    cdef int q, v
    while True:  # a loop that might not run would send the sums through memory
        for v in range(TILE_VECTORS):
            rows[v] = load_words(panel + word * PANEL + v * WORD_LANES)
        for q in range(size_of(shape)):
            query = fill_words(read_word(tile.queries[q] + word))
            for v in range(TILE_VECTORS):
                sums[q][v] = opaque(advance(step, sums[q][v], rows[v], query))
        word += 1
        if word == stop:
            break
    for q in range(size_of(shape)):  # without this, GCC spills the sums in the loop above
        for v in range(TILE_VECTORS):
            sums[q][v] = opaque(sums[q][v])


cdef inline bint adds_biases_late(Step* step, Shape* shape) noexcept nogil:
    """Beside 16-bit sums the merits have no registers. After a single lap they need none."""
    return Step is Dot8 and DOT8_BITS == 16 and Shape is OneLap


cdef inline void load_biases(
    Shape* shape, Words merits[][TILE_VECTORS], const Tile* tile, Py_ssize_t number
) noexcept nogil:
    cdef int q, v
    for q in range(size_of(shape)):
        for v in range(TILE_VECTORS):
            merits[q][v] = load_words(tile.biases[q] + number * PANEL + v * WORD_LANES)


cdef inline void add_lap(
    Step* step, Shape* shape, Words merits[][TILE_VECTORS], const Tile* tile, const int32_t* panel,
    Py_ssize_t lap, Py_ssize_t number,
) noexcept nogil:
    cdef Words halves[TILE_QUERIES][TILE_VECTORS]
    cdef Py_ssize_t stop = min((lap + 1) * LAP, tile.n_words)
    cdef int q, v
    if Step is Dot8 and DOT8_BITS == 16:
        for q in range(size_of(shape)):
            for v in range(TILE_VECTORS):
                halves[q][v] = fill_words(tile.laps[q][lap].start)
        add_words(step, shape, halves, tile, panel, lap * LAP, stop)
        if adds_biases_late(step, shape):
            load_biases(shape, merits, tile, number)
        for q in range(size_of(shape)):
            for v in range(TILE_VECTORS):
                merits[q][v] = add_halves(merits[q][v], halves[q][v])
    else:
        add_words(step, shape, merits, tile, panel, lap * LAP, stop)


cdef inline bint is_hopeless(
    Step* step, Shape* shape, Words merits[][TILE_VECTORS], const Tile* tile, const int32_t* panel,
    Py_ssize_t lap,
) noexcept nogil:
    cdef const int32_t* credits = panel + (tile.n_words + lap) * PANEL
    cdef unsigned hits = 0
    cdef Words best, merit
    cdef int q, v
    for q in range(size_of(shape)):
        for v in range(TILE_VECTORS):
            merit = add32(merit_of(step, merits[q][v]), load_words(credits + v * WORD_LANES))
            best = max32(best, merit) if v else merit
        hits |= mask_greater(best, fill_words(tile.laps[q][lap].floor))
    return not hits


cdef inline void note_hits(
    Step* step, Shape* shape, Words merits[][TILE_VECTORS], Tile* tile, Py_ssize_t number
) noexcept nogil:
    """Note which queries have a hit in a panel, and if any has, store its merits."""
    cdef unsigned hits[TILE_QUERIES]
    cdef unsigned any_hits = 0
    cdef Words best
    cdef int q, v
    for q in range(size_of(shape)):
        for v in range(TILE_VECTORS):
            merits[q][v] = merit_of(step, merits[q][v])
            best = max32(best, merits[q][v]) if v else merits[q][v]
        hits[q] = mask_greater(best, fill_words(tile.floors[q]))
        any_hits |= hits[q]
    if any_hits:
        for q in range(size_of(shape)):
            tile.hits[q] |= <uint64_t>(hits[q] != 0) << number
            for v in range(TILE_VECTORS):
                store_words(tile.merits[q] + number * PANEL + v * WORD_LANES, merits[q][v])


cdef void score_panels(Step* step, Shape* shape, Tile* shared, Py_ssize_t n_panels) noexcept nogil:
    cdef Tile own = shared[0]  # which no store can alias, so that its fields are read once
    cdef Tile* tile = &own
    cdef Words merits[TILE_QUERIES][TILE_VECTORS]
    cdef Py_ssize_t number, lap
    cdef const int32_t* panel
    cdef bint has_one_lap = Shape is OneLap
    cdef int q
    for number in range(n_panels):
        panel, lap = tile.panels + number * PANEL * (tile.n_words + tile.n_credits), 0
        if not adds_biases_late(step, shape):
            load_biases(shape, merits, tile, number)
        while True:
            add_lap(step, shape, merits, tile, panel, lap, number)
            if has_one_lap or (lap + 1) * LAP >= tile.n_words:
                note_hits(step, shape, merits, tile, number)
                break
            elif tile.n_credits and is_hopeless(step, shape, merits, tile, panel, lap):
                break
            lap += 1
    for q in range(size_of(shape)):
        shared.hits[q] = own.hits[q]


cdef inline void score_run(Step* step, Tile* tile, Py_ssize_t n_panels, bint alone) noexcept nogil:
    """Score some panels for a whole tile of queries, or for its first query alone."""
    if alone:
        score_panels(step, <Alone*>NULL, tile, n_panels)
    elif tile.n_words <= LAP:
        score_panels(step, <OneLap*>NULL, tile, n_panels)
    else:
        score_panels(step, <Together*>NULL, tile, n_panels)


cdef inline uint64_t mask_above(const int32_t* values, int32_t floor) noexcept nogil:
    """Bit i is values[i] > floor, for one panel."""
    cdef uint64_t mask = 0
    cdef int v
    for v in range(TILE_VECTORS):
        mask |= <uint64_t>mask_greater(
            load_words(values + v * WORD_LANES), fill_words(floor)
        ) << (v * WORD_LANES)
    return mask


cdef inline uint64_t panels_above(
    const int32_t* values, int32_t floor, Py_ssize_t n_panels
) noexcept nogil:
    """Bit i says whether panel i has a value above the floor."""
    cdef uint64_t mask = 0
    cdef Words best
    cdef Py_ssize_t panel, v
    for panel in range(n_panels - 1, -1, -1):
        best = load_words(values + panel * PANEL)
        for v in range(1, TILE_VECTORS):
            best = max32(best, load_words(values + panel * PANEL + v * WORD_LANES))
        mask = 2 * mask + (mask_greater(best, fill_words(floor)) != 0)
    return mask
