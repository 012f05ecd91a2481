# Integer codes for the screen: points rounded to a grid, and the register tile that scores them.
#
#     panels[panel][word][row of the panel], two int16 or four int8 features to a word
#
# A tile's integer "merit" is higher for nearer rows:
#     L2    q.x - |x|²/2               gap² = |q|² - 2 * merit
#     L1    sum(min(q, x)) - sum(x)/2  gap = sum(q) - 2 * merit
#     LINF  -max|q - x|                gap = -merit

cdef enum:
    PANEL = TILE_VECTORS * WORD_LANES
    # By Cauchy-Schwarz no L2 merit exceeds 1.5 * MAX_CODE_NORM², which fits an int32.
    MAX_CODE_NORM = 32767
    # Differences of these fit an int16, and 1.5 * MAX_CODE * MAX_CODED_WIDTH fits an int32.
    MAX_CODE = 16383
    # 1.25 * 128 * 255 * MAX_CODED_WIDTH, the largest merit of byte codes, fits an int32 too.
    MAX_CODED_WIDTH = 32768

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

cdef struct Grid:
    Norm norm
    bint bytes
    Py_ssize_t width  # padded to whole words and vectors
    Py_ssize_t n_words
    const double* centre
    double scale  # steps per unit of the space

cdef struct Coded:
    double residual  # the length of point - code, in steps
    double length  # of the point, in steps
    double total  # of the code's values
    double square  # of the code's length

cdef struct Tile:
    const int32_t* queries  # [query][word]
    Py_ssize_t n_words
    int shifts[TILE_QUERIES]
    int32_t floors[TILE_QUERIES]  # merits above these are hits
    int32_t* merits  # [query][row of the block]
    Py_ssize_t stride
    uint16_t* hits  # [query][], the panels with a hit
    Py_ssize_t n_hits[TILE_QUERIES]


cdef inline Coded round_to_grid(
    const Grid* grid, const double* point, double scale, int32_t* code
) noexcept nogil:
    """Round a point, padded with 0, to the grid. What is out of range is clipped."""
    cdef double top = 127 if grid.bytes else MAX_CODE_NORM if grid.norm == L2 else MAX_CODE
    cdef Reals high = fill(top), low = fill(-top - grid.bytes), steps, rounded
    cdef Reals magic = fill(1.5 * 2.0 ** 52)  # adding this rounds to an integer
    cdef Reals residual = fill(0), length = fill(0), total = fill(0), square = fill(0)
    cdef Norm norm = grid.norm
    cdef Py_ssize_t v
    for v in range(grid.width // LANES):
        steps = subtract(load(point + v * LANES), load(grid.centre + v * LANES))
        steps = multiply(steps, fill(scale))
        rounded = subtract(add(minimum(maximum(steps, low), high), magic), magic)
        store(code + v * LANES, rounded)
        residual = grow_norm(norm, residual, subtract(steps, rounded))
        length = grow_norm(norm, length, steps)
        total, square = add(total, rounded), add(square, multiply(rounded, rounded))
    return Coded(finish_norm(norm, residual), finish_norm(norm, length), sum_of_lanes(total),
                 sum_of_lanes(square))


cdef inline bint fits(const Grid* grid, Coded coded, double max_residual) noexcept nogil:
    return coded.residual <= max_residual and (
        grid.bytes or grid.norm != L2 or coded.square <= <double>MAX_CODE_NORM * MAX_CODE_NORM
    )


cdef inline void narrow_code(
    const Grid* grid, const int32_t* code, int offset, void* words
) noexcept nogil:
    cdef Py_ssize_t j, n_words = grid.n_words
    if grid.bytes:
        for j in range(4 * n_words):
            (<uint8_t*>words)[j] = <uint8_t>(code[j] + offset)
    else:
        for j in range(2 * n_words):
            (<int16_t*>words)[j] = <int16_t>code[j]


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
    Step* step, Tile* tile, const int32_t* panel, const int32_t* biases, Py_ssize_t number,
    int n_queries,
) noexcept nogil:
    """Store the merits of one panel for n_queries queries, and note which of them have a hit."""
    cdef Words merits[TILE_QUERIES][TILE_VECTORS]
    cdef Words rows[TILE_VECTORS]
    cdef Words query, best
    cdef Py_ssize_t word, n_words = tile.n_words
    cdef int q, v
    for q in range(n_queries):
        for v in range(TILE_VECTORS):
            merits[q][v] = shift_right(load_words(biases + v * WORD_LANES), tile.shifts[q])
    for word in range(n_words):
        for v in range(TILE_VECTORS):
            rows[v] = load_words(panel + word * PANEL + v * WORD_LANES)
        for q in range(n_queries):
            query = fill_words(read_word(tile.queries + q * n_words + word))
            for v in range(TILE_VECTORS):
                merits[q][v] = advance(step, merits[q][v], rows[v], query)
    for q in range(n_queries):
        for v in range(TILE_VECTORS):
            if Step is Widest16:
                merits[q][v] = negated_max_half(merits[q][v])
            store_words(tile.merits + q * tile.stride + number * PANEL + v * WORD_LANES,
                        merits[q][v])
            best = max32(best, merits[q][v]) if v else merits[q][v]
        tile.hits[q * tile.stride + tile.n_hits[q]] = <uint16_t>number
        tile.n_hits[q] += mask_greater(best, fill_words(tile.floors[q])) != 0


cdef void score_block(
    Step* step, Tile* shared, const int32_t* panels, const int32_t* biases, Py_ssize_t n_panels,
    bint alone,
) noexcept nogil:
    """Score some panels for a whole tile of queries, or for its first query alone."""
    cdef Tile tile = shared[0]  # a copy that stores through its pointers cannot change
    cdef Py_ssize_t i, size = PANEL * tile.n_words
    for i in range(TILE_QUERIES):
        tile.n_hits[i] = 0
    if alone:
        for i in range(n_panels):
            score_panel(step, &tile, panels + i * size, biases + i * PANEL, i, 1)
    else:
        for i in range(n_panels):
            score_panel(step, &tile, panels + i * size, biases + i * PANEL, i, TILE_QUERIES)
    shared[0] = tile
