# Bringing dense rows to the formula.

cdef enum:
    # Narrower rows of bytes are measured faster side by side, and wider ones could overflow.
    MIN_BYTE_WIDTH = 32
    MAX_BYTE_WIDTH = 32768


cdef void read_strip(
    Job job, Formula formula, Rows rows, const int32_t* ids, Py_ssize_t count, double* strip
) noexcept nogil:
    """Lay count rows side by side, as the formula takes them. ids holds whole vectors."""
    cdef Py_ssize_t v
    for v in range((count + LANES - 1) // LANES):
        formula.read_lanes(rows, ids + v * LANES, job.row_buffer, strip + v * LANES, STRIP)


cdef inline bint read_as_bytes(
    Formula formula, Rows rows, const double* query, uint8_t* out
) noexcept nogil:
    """Copy a query, if it and the rows are bytes whose terms are whole numbers."""
    return (rows.view.itemsize == 1 and MIN_BYTE_WIDTH <= rows.width <= MAX_BYTE_WIDTH
            and formula.kind in (EUCLIDEAN, SQEUCLIDEAN, MANHATTAN)
            and narrow_to_bytes(query, rows.width, out))


cdef inline double measure_bytes(
    Formula formula, const uint8_t* query, const uint8_t* row
) noexcept nogil:
    """Float64 adds these terms without rounding, so integers in any order give the same sum."""
    cdef int32_t total = 0
    cdef int16_t gap
    cdef Py_ssize_t j
    if formula.kind == MANHATTAN:
        for j in range(formula.width):
            total += abs(<int>row[j] - <int>query[j])
    else:
        for j in range(formula.width):
            gap = row[j] - query[j]
            total += gap * gap
    return first_lane(formula.finish(Sums(fill(total), fill(0)), 0))


cdef int measure_rows(
    Job job, Formula formula, Rows rows, const Shortlist* shortlist, Pairs pairs, Py_ssize_t count
) except -1 nogil:
    """Set the keys of some candidates to their distances from a shortlist's query."""
    cdef int32_t ids[STRIP]
    cdef double distances[STRIP]
    cdef double summary = shortlist.summary
    cdef Py_ssize_t i, size, start = 0, fetched = 0
    cdef uint8_t* query_bytes = <uint8_t*>job.row_buffer
    cdef bint has_bytes = read_as_bytes(formula, rows, shortlist.query, query_bytes)
    while start < count:
        while fetched < min(start + 2 * STRIP, count):
            rows.fetch(<Py_ssize_t>pairs.rows[fetched])
            fetched += 1
        size = min(count - start, <Py_ssize_t>STRIP)
        for i in range(STRIP):
            ids[i] = <int32_t>pairs.rows[start + min(i, size - 1)]
        if has_bytes:
            for i in range(size):
                distances[i] = measure_bytes(formula, query_bytes, <uint8_t*>rows.address(ids[i]))
        elif formula.lanes == 1:
            for i in range(size):
                rows.read(ids[i], job.row_buffer)
                distances[i] = formula.measure_one(shortlist.query, summary, job.row_buffer)
        else:
            read_strip(job, formula, rows, ids, size, job.strip)
            formula.measure(shortlist.query, summary, job.strip, distances)
        memcpy(pairs.keys + start, distances, size * sizeof(double))
        job.spend(4 * STRIP * formula.cost)
        start += size
    return 0
