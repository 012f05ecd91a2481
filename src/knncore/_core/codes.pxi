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
    # A tile's merits for a block stay in the first-level cache, and its panels fit a 64-bit mask.
    BLOCK_PANELS = 64 >> 2 * (PANEL == 64)
    BLOCK_ROWS = BLOCK_PANELS * PANEL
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

cdef struct Alone:
    char tag
cdef struct Together:
    char tag

ctypedef fused Crew:
    Alone
    Together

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
    const int32_t* biases[TILE_QUERIES]  # where the merits of a block's rows start from
    int32_t floors[TILE_QUERIES]  # merits above these are hits
    int32_t* merits  # [query][row of the block]
    int32_t hits[TILE_QUERIES][BLOCK_PANELS]  # not 0 for a panel with a hit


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
    Step* step, Crew* crew, Tile* tile, const int32_t* panel, Py_ssize_t number
) noexcept nogil:
    """Store the merits of one panel, and note which queries have a hit in it."""
    cdef Words merits[TILE_QUERIES][TILE_VECTORS]
    cdef Words rows[TILE_VECTORS]
    cdef Words query, best
    cdef Py_ssize_t word = 0, n_words = tile.n_words, start = number * PANEL
    cdef int32_t* out = tile.merits + start
    cdef int q, v, n_queries = 1 if Crew is Alone else TILE_QUERIES
    for q in range(n_queries):
        for v in range(TILE_VECTORS):
            merits[q][v] = load_words(tile.biases[q] + start + v * WORD_LANES)
    while True:  # a loop that might not run would send the merits through memory
        for v in range(TILE_VECTORS):
            rows[v] = load_words(panel + word * PANEL + v * WORD_LANES)
        for q in range(n_queries):
            query = fill_words(read_word(tile.queries + q * n_words + word))
            for v in range(TILE_VECTORS):
                merits[q][v] = opaque(advance(step, merits[q][v], rows[v], query))
        word += 1
        if word == n_words:
            break
    for q in range(n_queries):
        for v in range(TILE_VECTORS):
            if Step is Widest16:
                merits[q][v] = negated_max_half(merits[q][v])
            store_words(out + q * BLOCK_ROWS + v * WORD_LANES, merits[q][v])
            best = max32(best, merits[q][v]) if v else merits[q][v]
        tile.hits[q][number] = mask_greater(best, fill_words(tile.floors[q]))


cdef void score_block(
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
