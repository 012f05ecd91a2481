# The screen's register tile: a few queries against one panel of coded rows.
#
#     panel[word][row], with two int16 or four int8 features to a word
#
# A row's integer "merit" is higher the nearer it is:
#     L2    q.x - |x|²/2               gap² = |q|² - 2 * merit
#     L1    sum(min(q, x)) - sum(x)/2  gap = sum(q) - 2 * merit
#     LINF  -max|q - x|                gap = -merit

cdef enum:
    PANEL = TILE_VECTORS * WORD_LANES
    # Panels are scored in runs, whose merits stay in the first-level cache.
    RUN_PANELS = 64 >> 2 * (PANEL == 64)
    RUN_ROWS = RUN_PANELS * PANEL
    MERIT_STRIDE = RUN_ROWS + 3 * PANEL  # off a multiple of 4096 bytes, where addresses alias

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

ctypedef fused Crew:
    Alone
    Together

cdef struct Tile:
    const int32_t* queries[TILE_QUERIES]
    Py_ssize_t n_words
    const int32_t* biases[TILE_QUERIES]  # where the merits of a run's rows start from
    int32_t floors[TILE_QUERIES]  # merits above these are hits
    int32_t* merits  # [query][row of the run]
    int32_t hits[TILE_QUERIES][RUN_PANELS]  # not 0 for a panel with a hit


cdef inline Words advance(Step* step, Words merits, Words rows, Words query) noexcept nogil:
    if Step is Dot16:
        return dot16(merits, rows, query)
    elif Step is Dot8:
        return dot8(merits, rows, query)
    elif Step is Overlap16:
        return dot16(merits, min16(rows, query), fill_words(0x00010001))
    else:
        return max16(merits, gap16(rows, query))


cdef inline void score_panel(
    Step* step, Crew* crew, Tile* tile, const int32_t* panel, Py_ssize_t number
) noexcept nogil:
    """Note which queries have a hit in a panel, and if any has, store its merits."""
    cdef Words merits[TILE_QUERIES][TILE_VECTORS]
    cdef Words rows[TILE_VECTORS]
    cdef Words query, best
    cdef Py_ssize_t word = 0, n_words = tile.n_words, start = number * PANEL
    cdef int32_t* out = tile.merits + start
    cdef unsigned hits, any_hits = 0
    cdef int q, v, n_queries = 1 if Crew is Alone else TILE_QUERIES
    for q in range(n_queries):
        for v in range(TILE_VECTORS):
            merits[q][v] = load_words(tile.biases[q] + start + v * WORD_LANES)
    while True:  # a loop that might not run would send the merits through memory
        for v in range(TILE_VECTORS):
            rows[v] = load_words(panel + word * PANEL + v * WORD_LANES)
        for q in range(n_queries):
            query = fill_words(read_word(tile.queries[q] + word))
            for v in range(TILE_VECTORS):
                merits[q][v] = opaque(advance(step, merits[q][v], rows[v], query))
        word += 1
        if word == n_words:
            break
    for q in range(n_queries):
        for v in range(TILE_VECTORS):
            if Step is Widest16:
                merits[q][v] = negated_max_half(merits[q][v])
            best = max32(best, merits[q][v]) if v else merits[q][v]
        hits = mask_greater(best, fill_words(tile.floors[q]))
        tile.hits[q][number] = hits
        any_hits |= hits
    if any_hits:
        for q in range(n_queries):
            for v in range(TILE_VECTORS):
                store_words(out + q * MERIT_STRIDE + v * WORD_LANES, merits[q][v])


cdef void score_run(
    Step* step, Tile* tile, const int32_t* panels, Py_ssize_t n_panels, bint alone
) noexcept nogil:
    """Score some panels for a whole tile of queries, or for its first query alone."""
    cdef Py_ssize_t i, size = PANEL * tile.n_words
    if alone:
        for i in range(n_panels):
            score_panel(step, <Alone*>NULL, tile, panels + i * size, i)
    else:
        for i in range(n_panels):
            score_panel(step, <Together*>NULL, tile, panels + i * size, i)


cdef inline uint64_t mask_above(const int32_t* values, int32_t floor, int count) noexcept nogil:
    """Bit i is values[i] > floor. count is a multiple of WORD_LANES."""
    cdef uint64_t mask = 0
    cdef int v
    for v in range(count // WORD_LANES):
        mask |= <uint64_t>mask_greater(
            load_words(values + v * WORD_LANES), fill_words(floor)
        ) << (v * WORD_LANES)
    return mask


cdef inline uint64_t first_bits(Py_ssize_t count) noexcept nogil:
    return (1ULL << count) - 1 if count < 64 else ~0ULL
