# One query of the screen: its code, and what a row's merit proves about its distance.

cdef enum:
    # From this width on, a finer grid for a query saves more survivors than scaling biases costs.
    MIN_FINE_WIDTH = 512
    SEED_GROUPS = 16  # a multiple of every WORD_LANES

# Boxes are scored in float32. That moves a gap by 2^-19 of itself and by 0.002 steps at most, so a
# score stays within this factor, plus 1.
cdef double BOX_STRETCH = 1 + 2.0 ** -15
# Scaling a bias in float32 rounds three times, and so moves a score by under this share of |x|².
cdef double BIAS_ERROR = 2.0 ** -22

cdef struct Aim:
    int32_t* words
    Lap* laps
    double base, slope  # a merit reads as the score base - slope * merit
    int32_t floor  # merits above this are within the limit
    double length  # of the query's point, in steps
    double clipped  # the part of every score that the boxes do not see
    double unit  # the step of the query's own grid, in the rows' steps
    Py_ssize_t home  # the block in which the guide puts it, or -1
    bint abandoned  # to the exact scan


cdef inline double unit_for(
    const Grid* grid, double length, double peak, double residual
) noexcept nogil:
    """A far query needs a coarser grid to fit. A long byte code gains from a finer one."""
    cdef double root = sqrt(<double>grid.width)  # rounding alone leaves a residual under root / 2
    if grid.norm != L2 or grid.fold:
        return 1
    if not grid.bytes:
        return max(length / (MAX_CODE_NORM - root), 1.0)
    if residual > 0.6 * root:  # it was clipped
        return max(peak / 127, 1.0)
    # Credits hold only for a unit of 1 or more, and 16-bit sums have no room for a finer one.
    cdef bint may_refine = not grid.n_credits and DOT8_BITS == 32 and grid.width >= MIN_FINE_WIDTH
    return max(peak / 127, 0.5) if may_refine and residual > 0.1 * root else 1


cdef void code_queries(
    Aim* aims, Py_ssize_t count, CodedRows rows, double* points, Codes* codes
) noexcept nogil:
    """Code up to LANES queries, each on the grid that suits it."""
    cdef const Grid* grid = &rows.grid
    cdef double lengths[LANES]
    cdef double peaks[LANES]
    cdef double scales[LANES]
    cdef Py_ssize_t lane
    cdef bint is_stale = False
    cdef double excess
    cdef Reals length = length_in_steps(grid, grid.norm, points)
    store(&lengths[0], length)
    if not grid.fold:
        store(&codes.pulls[0], maximum(subtract(length, fill(MAX_CODE)), fill(0)))
    round_to_grid(grid, points, fill(grid.scale), codes)
    store(&peaks[0], length_in_steps(grid, LINF, points) if grid.bytes else fill(0))
    for lane in range(count):
        aims[lane].length = lengths[lane]
        aims[lane].abandoned |= not lengths[lane] < FARTHEST
        aims[lane].unit = 1 if aims[lane].abandoned else unit_for(
            grid, lengths[lane], peaks[lane], codes.residuals[lane]
        )
        is_stale |= aims[lane].unit != 1
    while True:
        if is_stale:
            for lane in range(LANES):
                scales[lane] = grid.scale / aims[min(lane, count - 1)].unit
            round_to_grid(grid, points, load(&scales[0]), codes)
        is_stale = False
        for lane in range(count):
            copy_lane(codes.words + lane, grid.n_words, aims[lane].words)
            excess = prepare_laps(grid, aims[lane].words, aims[lane].laps,
                                  sqrt(codes.lap_squares[lane]) * rows.lap_length)
            if excess > 1 and not aims[lane].abandoned:
                aims[lane].unit, is_stale = aims[lane].unit * excess * 1.02, True
        if not is_stale:
            return


cdef inline double base_of(
    const Aim* aim, const Grid* grid, const Codes* codes, Py_ssize_t lap, Py_ssize_t lane
) noexcept nogil:
    cdef double total = codes.sizes[lap].total[lane]
    if grid.norm != L2:
        return total + aim.clipped  # under LINF the total is 0
    cdef double square = codes.sizes[lap].square[lane] * aim.unit * aim.unit
    return square + aim.slope * DOT8_OFFSET * total if grid.bytes and DOT8_BITS == 32 else square


cdef Ruler take_aim(
    Aim* aim, CodedRows rows, Space space, const double* query, const Codes* codes, Py_ssize_t lane
) noexcept nogil:
    """Say how to read a coded query's merits, and return the ruler for its scores."""
    cdef Grid* grid = &rows.grid
    cdef Py_ssize_t lap, last = grid.n_laps - 1
    cdef double unit = aim.unit, rounding = space.relative_error, residual = codes.residuals[lane]
    cdef double square = codes.sizes[last].square[lane] * unit * unit
    cdef Ruler ruler = make_ruler(BOUNDED, 2 if grid.norm == L2 else 1, rounding)
    ruler.units_per_gap, ruler.fuzz = grid.scale, 1  # a bias is rounded by half a merit
    ruler.blur = space.blur_at(query) * grid.scale * grid.scale  # scale² alone may overflow
    if unit != 1:  # and then scaled, and rounded again
        ruler.fuzz = 2 + 2 * unit + BIAS_ERROR * rows.length * rows.length
    ruler.query_slack = residual * unit * ruler.stretch
    ruler.row_slack = rows.residual * ruler.stretch + rounding * aim.length + (
        grid.scale * space.slack_at(query, aim.length / grid.scale + grid.centre_length, rounding)
    )
    aim.slope, aim.clipped = 2 * unit, 0
    if grid.norm == LINF:
        aim.slope, aim.clipped = 1, codes.pulls[lane]
    elif grid.norm == L1 and residual > grid.width:
        # What was clipped off the query lies between it and every row alike. The rest of the
        # residual is rounding, at most half a step for each feature.
        aim.clipped = residual - 0.5 * grid.width
        ruler.query_slack = 0.5 * grid.width + rounding * residual
    elif grid.norm == L2 and not grid.fold:
        ruler.shortfall = aim.length * aim.length - square
        ruler.sway = 2 * ruler.query_slack * rows.length * ruler.stretch
        ruler.sway += rounding * (aim.length * aim.length + square)
    aim.base = base_of(aim, grid, codes, last, lane)
    for lap in range(grid.n_credits):  # in a coarser unit credits are too large, which is safe
        aim.laps[lap].base = base_of(aim, grid, codes, lap, lane)
    return ruler


cdef inline double caution_for(CodedRows rows) noexcept nogil:
    """Half of the margin is for the k-th row's rounding errors, which mostly cancel.

    This much repeats 3 searches in 1,000 on the worst of four real data sets.
    """
    if rows.grid.fold:  # no margin is proven, but far rows seldom fold onto near ones
        return 0.9
    if not rows.grid.bytes or rows.residual < 0.5:  # the margin is slight
        return 1
    return min(0.5 + 1 / sqrt(<double>rows.grid.width), 1.0)


cdef inline void set_caution(Ruler* ruler, const Grid* grid, double caution) noexcept nogil:
    ruler.caution = caution
    if grid.fold and caution == 1:
        ruler.scoring = FLOORED


cdef void scale_biases(Tile* tile, Py_ssize_t q, double unit, Py_ssize_t size) noexcept nogil:
    """Put a run's biases in a query's own unit, in the place that its merits will take."""
    cdef const int32_t* biases = tile.biases[q]
    cdef int32_t* merits = tile.merits[q]
    cdef float factor = <float>(1 / unit)
    cdef Py_ssize_t i
    for i in range(round_up(size, PANEL)):
        merits[i] = <int32_t>(<float>biases[i] * factor)
    tile.biases[q] = merits


cdef inline Reals scores_of(const Aim* aim, Reals merits) noexcept nogil:
    return maximum(subtract(fill(aim.base), multiply(fill(aim.slope), merits)), fill(0))


cdef inline int32_t merit_floor(const Aim* aim, double base, double limit) noexcept nogil:
    """Every row whose score is within the limit has a merit above this.

    Rounding to a whole number may add a half, and the result must still be strictly lower.
    """
    cdef double below = min(max((base - limit) / aim.slope - 0.51, <double>INT32_MIN), INT32_MAX)
    return <int32_t>first_lane(to_whole(fill(below)))


cdef inline void set_floors(Aim* aim, const Grid* grid, double limit) noexcept nogil:
    cdef Py_ssize_t lap
    aim.floor = merit_floor(aim, aim.base, limit)
    for lap in range(grid.n_credits):  # a credit is rounded too
        aim.laps[lap].floor = merit_floor(aim, aim.laps[lap].base, limit + aim.slope)


cdef inline float box_limit(
    const Aim* aim, const Grid* grid, const Shortlist* shortlist
) noexcept nogil:
    """A box's score must be below this. It may exceed a row's by the fuzz, and by rounding."""
    if aim.abandoned:
        return -1
    cdef double limit = (shortlist.limit + shortlist.ruler.fuzz) * shortlist.ruler.stretch
    cdef double p = shortlist.ruler.p
    limit = max(limit - aim.clipped, 0.0)
    if grid.fold:  # the boxes are not folded, so their ends are rounded
        limit = raise_to(raise_to(limit, 1 / p) + FLOAT32_ERROR * aim.length, p)
    return <float>min(limit * BOX_STRETCH + 1, <double>FLT_MAX)


cdef inline Py_ssize_t list_hits(
    const int32_t* merits, int32_t floor, uint64_t panels, const uint64_t* occupied, int32_t* hits
) noexcept nogil:
    """List the slots above a floor in some panels. The first two of a panel take no branch."""
    cdef Py_ssize_t panel, count = 0
    cdef uint64_t mask
    while panels:
        panel = lowest_bit(panels)
        panels &= panels - 1
        mask = mask_above(merits + panel * PANEL, floor) & occupied[panel]
        while True:
            for _ in range(2):
                hits[count] = <int32_t>(panel * PANEL + lowest_bit(mask | 1ULL << 63))
                count += mask != 0
                mask &= mask - 1
            if not mask:
                break
    return count


cdef inline void offer_hits(
    Shortlist* shortlist, const Aim* aim, const int32_t* merits, const int32_t* ids,
    int32_t* hits, Py_ssize_t count,
) noexcept nogil:
    cdef Pairs pairs = skip(shortlist.pairs, shortlist.count)
    cdef Py_ssize_t i = 0
    memset(hits + count, 0, LANES * sizeof(int32_t))
    while True:
        store(pairs.keys + i, scores_of(aim, gather(merits, hits + i)))
        store(pairs.rows + i, gather(ids, hits + i))
        i += LANES
        if i >= count:
            break
    shortlist.count += count


cdef int seed(
    Job job, Shortlist* shortlist, const Aim* aim, int32_t* merits, const uint64_t* occupied,
    Py_ssize_t size,
) except -1 nogil:
    """Lower the limit before taking a run full of hits.

    The best rows of different groups are different rows, so the k-th among them bounds the k-th
    of all. The groups' scores borrow the room at the end of the shortlist.
    """
    cdef Py_ssize_t i, v, place, n_groups = round_up(2 * shortlist.k + 4, SEED_GROUPS)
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
        for i in range(WORD_LANES // LANES):
            place = v * WORD_LANES + i * LANES
            store(groups.keys + place, scores_of(aim, load(&lanes[i * LANES])))
            store(groups.rows + place, add(load(&LANE_NUMBERS[0]), fill(place)))
    lower_limit(shortlist, kth_key_or_above(groups, n_groups, shortlist.k, job.scratch))
    return 0
