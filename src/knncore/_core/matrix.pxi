# A larger tile of byte codes, for a CPU with a matrix unit. It gives the same merits.
#
# The unit takes a whole lap at a time. Rows are read from their panels as they lie, and past their
# last word, where the queries are 0. A lap costs less than a look at its credits would.

cdef struct Matrix:
    int32_t* queries  # [lap][query][word]
    int32_t* sums  # [query][row of a panel]
    const char* ahead  # the codes that come after this run's
    Py_ssize_t pace  # cache lines of those to fetch during each product


cdef inline Py_ssize_t matrix_words(Py_ssize_t n_laps) noexcept nogil:
    return MATRIX_SIDE * (PANEL + n_laps * LAP)


cdef inline bint suits_matrix(Py_ssize_t n_queries, Py_ssize_t n_words) noexcept nogil:
    """Whether these would take longer in registers. Timed on a Sapphire Rapids."""
    return MATRIX_SIDE > 0 and n_queries * n_words > 150 + 3 * round_up(n_words, LAP)


cdef inline void look_ahead(
    Matrix* matrix, const int32_t* codes, Py_ssize_t n_words, Py_ssize_t n_queries
) noexcept nogil:
    """Have some codes fetched while these queries take a run. The unit outruns memory."""
    cdef Py_ssize_t n_lines = 2 * min(n_words, <Py_ssize_t>LAP)  # that a product reads
    matrix.ahead = <const char*>codes
    matrix.pace = min((n_lines * MATRIX_SIDE - 1) // n_queries + 1, 8) if codes else 0


cdef inline void gather_queries(Matrix matrix, const Tile* tile, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t q, lap, n_whole = tile.n_words // LAP
    for q in range(size):
        for lap in range(n_whole):
            memcpy(matrix.queries + (lap * MATRIX_SIDE + q) * LAP, tile.queries[q] + lap * LAP,
                   4 * LAP)
        memcpy(matrix.queries + (n_whole * MATRIX_SIDE + q) * LAP, tile.queries[q] + n_whole * LAP,
               tile.n_words % LAP * 4)


cdef inline void multiply_panel(
    Matrix* matrix, const int32_t* panel, Py_ssize_t n_words
) noexcept nogil:
    cdef Py_ssize_t lap, row = 0
    while row < PANEL:
        for lap in range((n_words + LAP - 1) // LAP):
            dot8_matrix(panel + lap * LAP * PANEL + row, PANEL,
                        matrix.queries + lap * LAP * MATRIX_SIDE)
            for _ in range(matrix.pace):
                prefetch_far(matrix.ahead)
                matrix.ahead += CACHE_LINE
        drain_matrix(matrix.sums + row, PANEL)
        row += MATRIX_SIDE


cdef inline Words merits_at(
    const Matrix* matrix, const Tile* tile, Py_ssize_t q, Py_ssize_t number, int v
) noexcept nogil:
    return add32(load_words(matrix.sums + q * PANEL + v * WORD_LANES),
                 load_words(tile.biases[q] + number * PANEL + v * WORD_LANES))


cdef inline void note_sums(
    const Matrix* matrix, Tile* tile, Py_ssize_t size, Py_ssize_t number
) noexcept nogil:
    """Note which queries have a hit in a panel, and store their merits."""
    cdef uint64_t hits = 0
    cdef int32_t* merits
    cdef Words best
    cdef Py_ssize_t q
    cdef int v
    for q in range(size - 1, -1, -1):
        best = merits_at(matrix, tile, q, number, 0)
        for v in range(1, TILE_VECTORS):
            best = max32(best, merits_at(matrix, tile, q, number, v))
        hits = 2 * hits + (mask_greater(best, fill_words(tile.floors[q])) != 0)
    while hits:
        q = lowest_bit(hits)
        hits &= hits - 1
        tile.hits[q] |= 1ULL << number
        merits = tile.merits[q] + number * PANEL
        for v in range(TILE_VECTORS):
            store_words(merits + v * WORD_LANES, merits_at(matrix, tile, q, number, v))


cdef void score_matrix(
    Matrix* shared, Tile* tile, Py_ssize_t n_panels, Py_ssize_t size
) noexcept nogil:
    """Score some panels for up to MATRIX_SIDE queries.

    The unit is held no longer than this, since a signal handler may run other code that uses it.
    """
    cdef Py_ssize_t number, n_words = tile.n_words
    cdef Matrix matrix = shared[0]
    gather_queries(matrix, tile, size)
    open_matrix()
    for number in range(n_panels):
        multiply_panel(&matrix, tile.panels + number * PANEL * (n_words + tile.n_credits), n_words)
        note_sums(&matrix, tile, size, number)
    close_matrix()
    shared.ahead = matrix.ahead
