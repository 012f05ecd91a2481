# Rounding points to integer codes, on a grid with one step for all features.
#
# A grid that is too fine to span the rows is folded, like a carpenter's rule. That can only shorten
# a gap, so its codes still rule rows out, but no longer vouch for a near one.

cdef enum:
    # By Cauchy-Schwarz no L2 merit exceeds 1.5 * MAX_CODE_NORM², which fits an int32.
    MAX_CODE_NORM = 32767
    # Differences of these fit an int16, and 1.5 * MAX_CODE * MAX_CODED_WIDTH fits an int32.
    MAX_CODE = 16383
    # (128 * 255 + 128²) * MAX_CODED_WIDTH, the largest merit of byte codes, fits an int32 too.
    MAX_CODED_WIDTH = 32768  # for those two kinds
    MAX_BOX_WIDTH = 2 * LAP  # leading features in a block's box: all of them lie in the first lap

# In steps. Beyond this a score no longer tells two merits apart, and a fold is not exact.
cdef double FARTHEST = 1e15

cdef struct Grid:
    Norm norm
    bint bytes
    double fold  # codes turn back at this size; 0 if they are clipped instead
    Py_ssize_t width, n_words, n_laps
    Py_ssize_t n_credits  # for each row: one for every lap but the last, or none
    # A code's place i holds the coordinate order[i]. The last word is padded with coordinate
    # `width`, which is 0.
    const int32_t* order
    const double* centre
    double centre_length
    double scale  # steps per unit of the space

cdef struct Size:
    double total[LANES]  # of some of a code's values; 0 where no score needs it
    double square[LANES]

cdef struct Codes:
    # Of LANES points, side by side.
    int32_t* words  # word w goes to words[w * pitch]
    Py_ssize_t pitch
    bint are_rows  # and not queries
    double pulls[LANES]  # under LINF, how far each coordinate moves towards 0; 0 for rows
    Size* sizes  # up to the end of each lap
    double residuals[LANES]  # the length of point - code, in steps
    double lap_squares[LANES]  # the largest sum of squares in one half of the words of a lap
    double leading[4 * LAP][LANES]  # the values of the first lap, before any fold
    const char* ahead[LANES]  # rows to fetch meanwhile
    Py_ssize_t pace  # in bytes of each, for every lap

cdef struct Tally:
    Reals total
    Reals residuals[2]  # apart for the halves of a word, so that their sums overlap
    Reals halves[2]


cdef lay_out_codes(Grid* grid, Arena arena, const double[::1] centre, const int32_t[::1] order):
    """Give a grid its own copies of a centre and an order."""
    cdef Py_ssize_t i, width = centre.shape[0], per_word = 4 if grid.bytes else 2
    cdef double* own_centre = arena.doubles(width + 1)
    cdef int32_t* own_order = <int32_t*>arena.allocate((width + per_word) * sizeof(int32_t))
    cdef Reals total = fill(0)
    for i in range(width + per_word):
        own_order[i] = order[i] if i < width else width
    for i in range(width):
        own_centre[i], total = centre[i], grow_norm(grid.norm, total, fill(centre[i]))
    grid.width, grid.n_words = width, (width + per_word - 1) // per_word
    grid.order, grid.centre = own_order, own_centre
    grid.centre_length = first_lane(finish_norm(grid.norm, total, fill(0)))
    grid.n_laps = (grid.n_words + LAP - 1) // LAP


cdef inline Reals in_steps(
    const Grid* grid, const double* points, Py_ssize_t axis, Reals scale
) noexcept nogil:
    return multiply(subtract(load(points + axis * LANES), fill(grid.centre[axis])), scale)


cdef inline Reals to_whole(Reals values) noexcept nogil:
    return subtract(add(values, fill(ROUNDER)), fill(ROUNDER))


cdef inline Reals folded(Reals whole, double end) noexcept nogil:
    """A zigzag of slope ±1 between -end and end, which leaves the values between them alone."""
    cdef Reals raised = add(whole, fill(end))
    cdef Reals turns = to_whole(multiply(raised, fill(0.25 / end)))
    return subtract(absolute(add_product(raised, turns, fill(-4 * end))), fill(end))


cdef inline void round_word(
    Step* step, const Grid* grid, const double* points, Reals scale, Codes* codes, Py_ssize_t word,
    Tally* tally, bint is_leading,
) noexcept nogil:
    """Round two or four coordinates, and pack them by summing them, shifted, in float64.

    So that none borrows from the next, all but the last are first raised by half their range.
    Flipping a part's top bit undoes that. Rows with an offset keep it, and give it to the last too.
    """
    cdef Norm norm = L1 if Step is Overlap16 else LINF if Step is Widest16 else L2
    cdef int part, lane, half, n_parts = 4 if Step is Dot8 else 2
    cdef double top = 127 if Step is Dot8 else MAX_CODE_NORM if Step is Dot16 else MAX_CODE
    if Step is Widest16 and codes.are_rows:  # so that a pull takes the same off every row's gap
        top = MAX_CODE // 2
    cdef bint folds = Step is not Dot8 and grid.fold > 0
    if folds:
        top = FARTHEST
    cdef int32_t raised = 0x808080 if Step is Dot8 else 0x8000
    cdef int32_t flips = INT32_MIN if Step is Dot8 and DOT8_OFFSET and codes.are_rows else raised
    cdef Reals high = fill(top), low = fill(-top - (n_parts == 4))
    cdef Reals steps, rounded, parts = fill(raised), pull = load(&codes.pulls[0])
    cdef int32_t* words = codes.words + word * codes.pitch
    cdef Py_ssize_t place
    for part in range(n_parts):
        place, half = word * n_parts + part, 2 * part // n_parts
        steps = in_steps(grid, points, grid.order[place], scale)
        if Step is Widest16:
            steps = subtract(steps, minimum(maximum(steps, subtract(fill(0), pull)), pull))
        rounded = to_whole(minimum(maximum(steps, low), high))
        if is_leading:
            store(&codes.leading[place][0], rounded)
        tally.residuals[half] = grow_norm(norm, tally.residuals[half], subtract(steps, rounded))
        if folds:
            rounded = folded(rounded, grid.fold)
        if Step is Overlap16 or (Step is Dot8 and DOT8_BITS == 32):
            tally.total = add(tally.total, rounded)
        tally.halves[half] = add_product(tally.halves[half], rounded, rounded)
        parts = add_product(parts, rounded, fill(1 << (32 // n_parts * part)))
    store(words, parts)
    for lane in range(LANES):
        words[lane] ^= flips


cdef inline void round_as(
    Step* step, Grid grid, const double* points, Reals scale, Codes* codes
) noexcept nogil:
    cdef Reals square = fill(0), lap_square = fill(0)
    cdef Py_ssize_t lap, lane, word
    cdef Tally tally
    tally.residuals[0] = tally.residuals[1] = tally.total = fill(0)
    for lap in range(grid.n_laps):
        tally.halves[0] = tally.halves[1] = fill(0)
        for lane in range(LANES):
            fetch_bytes(codes.ahead[lane] + lap * codes.pace, codes.pace)
        if lap == 0:
            for word in range(min(<Py_ssize_t>LAP, grid.n_words)):
                round_word(step, &grid, points, scale, codes, word, &tally, True)
        for word in range(max(lap, 1) * LAP, min((lap + 1) * LAP, grid.n_words)):
            round_word(step, &grid, points, scale, codes, word, &tally, False)
        square = add(square, add(tally.halves[0], tally.halves[1]))
        lap_square = maximum(lap_square, maximum(tally.halves[0], tally.halves[1]))
        store(&codes.sizes[lap].total[0], tally.total)
        store(&codes.sizes[lap].square[0], square)
    store(&codes.residuals[0], finish_norm(grid.norm, tally.residuals[0], tally.residuals[1]))
    store(&codes.lap_squares[0], lap_square)


cdef void round_to_grid(const Grid* grid, double* points, Reals scale, Codes* codes) noexcept nogil:
    """Code LANES points, which have room for one more coordinate, clipping what is out of range."""
    store(points + grid.width * LANES, fill(0))
    if grid.bytes:
        round_as(<Dot8*>NULL, grid[0], points, scale, codes)
    elif grid.norm == L2:
        round_as(<Dot16*>NULL, grid[0], points, scale, codes)
    elif grid.norm == L1:
        round_as(<Overlap16*>NULL, grid[0], points, scale, codes)
    else:
        round_as(<Widest16*>NULL, grid[0], points, scale, codes)


cdef inline Reals half_size(const Grid* grid, const Codes* codes, Py_ssize_t lap) noexcept nogil:
    """The |x|²/2 or sum(x)/2 in a merit, up to the end of a lap. A stray's is capped."""
    if grid.norm == LINF:
        return fill(0)
    cdef Reals size = load_f64(codes.sizes[lap].square)
    if grid.norm == L1:
        size = load_f64(codes.sizes[lap].total)
    return minimum(multiply(size, fill(0.5)), fill(1 << 30))


cdef inline Reals length_in_steps(const Grid* grid, Norm norm, const double* points) noexcept nogil:
    cdef Reals total = fill(0), other = fill(0)
    cdef Py_ssize_t axis
    for axis in range(grid.width):
        total, other = other, grow_norm(norm, total, in_steps(grid, points, axis, fill(grid.scale)))
    return finish_norm(norm, total, other)
