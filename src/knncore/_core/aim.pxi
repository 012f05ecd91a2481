# One query of the screen: its code, and what a row's merit proves about its distance.

cdef enum:
    # From this width on, a finer grid for a query saves more survivors than scaling biases costs.
    MIN_FINE_WIDTH = 512
    SEED_GROUPS = 16  # a multiple of every WORD_LANES

# In steps. Beyond this a score no longer tells two merits apart.
cdef double FARTHEST = 1e15

cdef struct Aim:
    int32_t* words
    double base, slope  # a merit reads as the score base - slope * merit
    double length  # of the query's point, in steps
    double clipped  # the part of every score that the boxes do not see
    double unit  # the step of the query's own grid, in the rows' steps
    bint abandoned  # to the exact scan


cdef inline double unit_for(const Grid* grid, Coded coded) noexcept nogil:
    """A far query needs a coarser grid to fit. A long byte code gains from a finer one."""
    cdef double root = sqrt(<double>grid.width)  # rounding alone leaves a residual under root / 2
    if grid.norm != L2:
        return 1
    if not grid.bytes:
        return max(coded.length / (MAX_CODE_NORM - root), 1.0)
    cdef double tolerance = 0.1 if grid.width >= MIN_FINE_WIDTH else 0.6
    return max(coded.peak / 127, 0.5) if coded.residual > tolerance * root else 1


cdef Ruler take_aim(
    Aim* aim, CodedRows rows, Space space, const double* point, int32_t* code
) noexcept nogil:
    """Code a query's point, and return the ruler for its scores."""
    cdef Grid* grid = &rows.grid
    cdef Coded coded = round_to_grid(grid, point, grid.scale, code)
    aim.length, aim.abandoned = coded.length, not coded.length < FARTHEST
    aim.unit = 1 if aim.abandoned else unit_for(grid, coded)
    cdef double unit = aim.unit, rounding = space.relative_error
    if unit != 1:
        coded = round_to_grid(grid, point, grid.scale / unit, code)
    narrow_code(grid, code, 0, aim.words)

    cdef Ruler ruler = make_ruler(BOUNDED, 2 if grid.norm == L2 else 1, rounding)
    ruler.units_per_gap, ruler.fuzz = grid.scale, 2 + 2 * unit  # from rounding the biases
    ruler.query_slack = coded.residual * unit * ruler.stretch
    ruler.row_slack = (rows.residual * ruler.stretch + rounding * aim.length
                       + grid.scale * space.slack_at(point, rounding))
    aim.base, aim.slope, aim.clipped = coded.total, 2 * unit, 0
    if grid.norm == LINF:
        aim.base, aim.slope = 0, 1
    elif grid.norm == L1 and coded.residual > grid.width:
        # What was clipped off the query lies between it and every row alike. The rest of the
        # residual is rounding, at most half a step for each feature.
        aim.clipped = coded.residual - 0.5 * grid.width
        aim.base += aim.clipped
        ruler.query_slack = 0.5 * grid.width + rounding * coded.residual
    elif grid.norm == L2:
        aim.base = coded.square * unit * unit
        ruler.shortfall = aim.length * aim.length - aim.base
        ruler.sway = 2 * ruler.query_slack * rows.length * ruler.stretch
        ruler.sway += rounding * (aim.length * aim.length + aim.base)
        if grid.bytes:
            aim.base += aim.slope * DOT8_OFFSET * coded.total
    if grid.norm == LINF and coded.residual > MAX_CODE / 16:  # clipped too far to rule much out
        aim.abandoned = True
    return ruler


cdef void scale_biases(Tile* tile, Py_ssize_t q, double unit, Py_ssize_t size) noexcept nogil:
    """Put a run's biases in a query's own unit, in the place that its merits will take."""
    cdef const int32_t* biases = tile.biases[q]
    cdef int32_t* merits = tile.merits + q * MERIT_STRIDE
    cdef Reals factor = fill(1 / unit)
    cdef Py_ssize_t v
    for v in range(round_up(size, PANEL) // LANES):
        store(merits + v * LANES, multiply(load(biases + v * LANES), factor))
    tile.biases[q] = merits


cdef inline double score_of(const Aim* aim, int32_t merit) noexcept nogil:
    return max(aim.base - aim.slope * merit, 0.0)


cdef inline int32_t merit_floor(const Aim* aim, double limit) noexcept nogil:
    """Every row whose score is within the limit has a merit above this."""
    return <int32_t>min(max((aim.base - limit) / aim.slope - 2, <double>INT32_MIN), INT32_MAX)


cdef inline double box_limit(const Aim* aim, const Shortlist* shortlist) noexcept nogil:
    """A box's score is exact, but may exceed a row's by the fuzz, and by rounding if it is huge."""
    if aim.abandoned:
        return -1
    cdef double limit = (shortlist.limit + shortlist.ruler.fuzz) * shortlist.ruler.stretch
    return min(max(limit - aim.clipped, 0.0), DBL_MAX)


cdef inline void offer_panel(
    Shortlist* shortlist, const Aim* aim, const int32_t* merits, const int32_t* ids, uint64_t mask
) noexcept nogil:
    cdef Pairs pairs = shortlist.pairs
    cdef Py_ssize_t row, count = shortlist.count
    while mask:
        row = lowest_bit(mask)
        mask &= mask - 1
        put(pairs, count, score_of(aim, merits[row]), ids[row])
        count += 1
    shortlist.count = count


cdef int seed(
    Job job, Shortlist* shortlist, const Aim* aim, int32_t* merits, const uint64_t* occupied,
    Py_ssize_t size,
) except -1 nogil:
    """Lower the limit before taking a run full of hits.

    The best rows of different groups are different rows, so the k-th among them bounds the k-th
    of all. The groups' scores borrow the room at the end of the shortlist.
    """
    cdef Py_ssize_t i, v, n_groups = round_up(2 * shortlist.k + 4, SEED_GROUPS)
    cdef int32_t lanes[WORD_LANES]
    cdef uint64_t vacant
    cdef Words best
    if 2 * n_groups > size:
        return 0
    for i in range(size // PANEL):
        vacant = ~occupied[i] & first_bits(PANEL)
        while vacant:  # a bound that rests on one of these admits every row
            merits[i * PANEL + lowest_bit(vacant)] = INT32_MIN
            vacant &= vacant - 1
    job.reserve(shortlist, n_groups)
    cdef Pairs groups = skip(shortlist.pairs, shortlist.count)
    for v in range(n_groups // WORD_LANES):
        best = load_words(merits + v * WORD_LANES)
        for i in range(1, size // n_groups):
            best = max32(best, load_words(merits + i * n_groups + v * WORD_LANES))
        store_words(lanes, best)
        for i in range(WORD_LANES):
            put(groups, v * WORD_LANES + i, score_of(aim, lanes[i]), v * WORD_LANES + i)
    lower_limit(shortlist, kth_key_or_above(groups, n_groups, shortlist.k, job.scratch))
    return 0
