# Bringing dense rows to the formula: in a strip, or where they lie if that gives the same bits.

cdef enum:
    MIN_DIRECT_WIDTH = 32  # narrower rows are measured faster in a strip
    MAX_BYTE_WIDTH = 32768  # whose squared terms fit an int32
    DIRECT_VECTORS = STRIP_VECTORS >> (LANES >= 4)  # so that the rows' addresses fit in registers
    DIRECT_ROWS = DIRECT_VECTORS * LANES
    LONG_ROW = 512  # bytes; fetching a strip of longer rows in one burst stalls the core

cdef enum Route:
    IN_STRIPS
    ONE_BY_ONE
    DIRECT
    AS_BYTES


cdef void read_strip(
    Job job, Formula formula, Rows rows, const int32_t* ids, Py_ssize_t count, double* strip
) noexcept nogil:
    """Lay count rows side by side, as the formula takes them. ids holds whole vectors."""
    cdef Py_ssize_t v
    for v in range((count + LANES - 1) // LANES):
        formula.read_lanes(rows, ids + v * LANES, job.row_buffer, strip + v * LANES, STRIP)


cdef inline void fold_square(
    Term* term, const Query* query, const Real** rows, Py_ssize_t feature, int n_done, Sums* sums
) noexcept nogil:
    """Fold LANES features of LANES rows, but for the first n_done."""
    cdef Reals square[LANES]
    cdef int i
    for i in range(LANES):
        square[i] = load(rows[i] + feature)
    transpose(square)
    for i in range(LANES):
        if i >= n_done:
            accumulate(term, sums, square[i], fill(query.values[feature + i]), query, feature + i)


cdef inline void fold_directly(
    Term* term, const Query* query, const Real* matrix, const int32_t* ids, Sums* out
) noexcept nogil:
    """A strip of wide rows would outgrow the first-level cache, so turn them in registers.

    Each step also fetches as much as it reads, from one of the following rows in turn.
    """
    cdef const int32_t* following = ids + DIRECT_ROWS
    cdef const Real* rows[DIRECT_ROWS]
    cdef Sums sums[DIRECT_VECTORS]
    cdef Py_ssize_t i, v, width = query.width
    for i in range(DIRECT_ROWS):
        rows[i] = matrix + ids[i] * width
    for v in range(DIRECT_VECTORS):
        sums[v].main = sums[v].divisor = fill(0)
    for i in range(width // LANES):
        fetch_bytes(matrix + following[i & (DIRECT_ROWS - 1)] * width + (i & -DIRECT_ROWS) * LANES,
                    DIRECT_ROWS * LANES * sizeof(Real))
        for v in range(DIRECT_VECTORS):
            fold_square(term, query, &rows[v * LANES], i * LANES, 0, &sums[v])
    for v in range(DIRECT_VECTORS):
        if width % LANES:
            fold_square(term, query, &rows[v * LANES], width - LANES, LANES - width % LANES,
                        &sums[v])
        out[v] = sums[v]


cdef bint measure_directly(
    Formula formula, const Shortlist* shortlist, const Real* matrix, const int32_t* ids,
    Py_ssize_t count, double* out,
) noexcept nogil:
    """Return False if a row may need the scaling that a cosine gives it in a strip."""
    cdef Query query = Query(shortlist.query, formula.width, NULL, formula.p)
    cdef Sums sums[DIRECT_VECTORS]
    cdef Py_ssize_t v, start = 0
    while start < count:
        if formula.kind == COSINE:
            fold_directly(<Product*>NULL, &query, matrix, ids + start, sums)
        elif formula.kind == MANHATTAN:
            fold_directly(<Absolute*>NULL, &query, matrix, ids + start, sums)
        elif formula.kind == CHEBYSHEV:
            fold_directly(<Largest*>NULL, &query, matrix, ids + start, sums)
        else:
            fold_directly(<Squared*>NULL, &query, matrix, ids + start, sums)
        for v in range(DIRECT_VECTORS):
            if Real is double and formula.kind == COSINE:
                if mask_moderate(sums[v].divisor) != ALL_LANES:
                    return False
            store(out + start + v * LANES, formula.finish(sums[v], shortlist.summary))
        start += DIRECT_ROWS
    return True


cdef inline double finish_whole(
    Formula formula, int64_t total, int64_t divisor, double summary
) noexcept nogil:
    return first_lane(formula.finish(Sums(fill(total), fill(divisor)), summary))


cdef inline double measure_bytes(
    Formula formula, const uint8_t* query, double summary, const uint8_t* row
) noexcept nogil:
    """Float64 adds these terms without rounding, so integers in any order give the same sum."""
    cdef int32_t total = 0, square = 0
    cdef int16_t gap
    cdef uint8_t largest = 0
    cdef Py_ssize_t j
    if formula.kind == MANHATTAN:
        for j in range(formula.width):
            total += abs(<int>row[j] - <int>query[j])
    elif formula.kind == CHEBYSHEV:
        for j in range(formula.width):
            largest = max(<uint8_t>(max(row[j], query[j]) - min(row[j], query[j])), largest)
        total = largest
    elif formula.kind == COSINE:
        for j in range(formula.width):
            total += <int16_t>row[j] * <int16_t>query[j]
            square += <int16_t>row[j] * <int16_t>row[j]
    else:
        for j in range(formula.width):
            gap = row[j] - query[j]
            total += gap * gap
    return finish_whole(formula, total, square, summary)


cdef bint read_off_distances(
    Job job, Formula formula, const Shortlist* shortlist, double* scores, Py_ssize_t count
) noexcept nogil:
    """Turn the scores of byte rows into distances, if each can mean only one whole number."""
    cdef double unit = raise_to(shortlist.ruler.units_per_gap, shortlist.ruler.p)
    cdef Py_ssize_t i
    if not (score_error(&shortlist.ruler, extent(scores, count).high) < unit / 4
            and narrow_to_bytes(shortlist.query, formula.width, <uint8_t*>job.row_buffer)):
        return False
    for i in range(count):
        scores[i] = finish_whole(formula, <int64_t>(scores[i] * (1 / unit) + 0.5), 0, 0)
    return True


cdef inline Route choose_route(
    Formula formula, Rows rows, const double* query, uint8_t* query_bytes
) noexcept nogil:
    cdef bint is_plain = formula.kind in (EUCLIDEAN, SQEUCLIDEAN, MANHATTAN, CHEBYSHEV, COSINE)
    if formula.lanes == 1:
        return ONE_BY_ONE
    if rows.width < MIN_DIRECT_WIDTH:
        return IN_STRIPS
    if rows.view.itemsize > 1:
        return DIRECT if is_plain else IN_STRIPS
    is_plain &= rows.width <= MAX_BYTE_WIDTH
    return AS_BYTES if is_plain and narrow_to_bytes(query, rows.width, query_bytes) else IN_STRIPS


cdef inline void measure_some(
    Job job, Formula formula, Rows rows, const Shortlist* shortlist, Route route,
    const int32_t* ids, Py_ssize_t count, double* out,
) noexcept nogil:
    """Measure at most STRIP rows. out has room for that many, and ids for DIRECT_ROWS more."""
    cdef Py_ssize_t i
    cdef bint is_done = route != IN_STRIPS
    if route == ONE_BY_ONE:
        for i in range(count):
            rows.read(ids[i], job.row_buffer)
            out[i] = formula.measure_one(shortlist.query, shortlist.summary, job.row_buffer)
    elif route == AS_BYTES:
        for i in range(count):
            fetch_bytes(rows.address(ids[i + 2]), rows.width)
            out[i] = measure_bytes(formula, <uint8_t*>job.row_buffer, shortlist.summary,
                                   <const uint8_t*>rows.address(ids[i]))
    elif route == DIRECT and rows.view.itemsize == 4:
        is_done = measure_directly(formula, shortlist, <const float*>rows.view.buf, ids, count, out)
    elif route == DIRECT:
        is_done = measure_directly(formula, shortlist, <const double*>rows.view.buf, ids, count,
                                   out)
    if not is_done:
        read_strip(job, formula, rows, ids, count, job.strip)
        formula.measure(shortlist.query, shortlist.summary, job.strip, count, out)


cdef int measure_rows(
    Job job, Formula formula, Rows rows, const Shortlist* shortlist, Pairs pairs, Py_ssize_t count
) except -1 nogil:
    """Set the keys of some candidates to their distances from a shortlist's query."""
    cdef Route route = choose_route(formula, rows, shortlist.query, <uint8_t*>job.row_buffer)
    cdef bint fetches_ahead = route >= DIRECT and rows.width * rows.view.itemsize >= LONG_ROW
    cdef int32_t ids[STRIP + DIRECT_ROWS]
    cdef double distances[STRIP]
    cdef Py_ssize_t i, size, start = 0, fetched = 0
    while start < count:
        while fetched < min(DIRECT_ROWS if fetches_ahead else start + 2 * STRIP, count):
            rows.fetch(<Py_ssize_t>pairs.rows[fetched])
            fetched += 1
        size = min(count - start, <Py_ssize_t>STRIP)
        for i in range(STRIP + DIRECT_ROWS if route >= DIRECT else STRIP):
            ids[i] = <int32_t>pairs.rows[min(start + i, count - 1)]
        measure_some(job, formula, rows, shortlist, route, ids, size, distances)
        memcpy(pairs.keys + start, distances, size * sizeof(double))
        job.spend(4 * STRIP * formula.cost)
        start += size
    return 0
