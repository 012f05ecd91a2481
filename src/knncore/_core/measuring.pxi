# Bringing dense rows to the formula.

cdef void read_strip(
    Job job, Formula formula, Rows rows, const int32_t* ids, Py_ssize_t count, double* strip
) noexcept nogil:
    """Lay count rows side by side, as the formula takes them. ids holds whole vectors."""
    cdef Py_ssize_t v
    for v in range((count + LANES - 1) // LANES):
        formula.read_lanes(rows, ids + v * LANES, job.row_buffer, strip + v * LANES, STRIP)


cdef int measure_rows(
    Job job, Formula formula, Rows rows, const Shortlist* shortlist, Pairs pairs, Py_ssize_t count
) except -1 nogil:
    """Set the keys of some candidates to their distances from a shortlist's query."""
    cdef int32_t ids[STRIP]
    cdef double distances[STRIP]
    cdef double summary = shortlist.summary
    cdef Py_ssize_t i, size, start = 0, fetched = 0
    while start < count:
        while fetched < min(start + 2 * STRIP, count):
            rows.fetch(<Py_ssize_t>pairs.rows[fetched])
            fetched += 1
        size = min(count - start, <Py_ssize_t>STRIP)
        for i in range(STRIP):
            ids[i] = <int32_t>pairs.rows[start + min(i, size - 1)]
        if formula.lanes == 1:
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
