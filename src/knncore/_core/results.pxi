# Writing a finished shortlist to the caller's arrays.

ctypedef fused Found:
    int64_t
    double

cdef object empty = np.empty, INT64 = np.dtype(np.int64)  # looked up once, for small calls


cdef int distances_overflowed() except -1 with gil:
    raise ValueError(
        "Distances under this metric exceed the range of float64. Rescale the data or the "
        "metric's parameters."
    )


cdef inline void write_pairs(
    Pairs pairs, Py_ssize_t count, double* distances, int64_t* indices
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        distances[i], indices[i] = pairs.keys[i], <int64_t>pairs.rows[i]


cdef inline int write_nearest(Job job, Shortlist* shortlist, Kind kind) except -1 nogil:
    """Write the first k of a sorted list, passing over the query's own row."""
    cdef double* distances = job.distances + shortlist.number * job.k
    cdef int64_t* indices = job.indices + shortlist.number * job.k
    cdef double own = job.first_self + shortlist.number if job.first_self >= 0 else -1
    cdef Pairs pairs = shortlist.pairs
    cdef Py_ssize_t i, k = job.k, before = 0 if own >= 0 else k
    if shortlist.count < shortlist.k:
        distances_overflowed()
    while before < k and pairs.rows[before] != own:
        before += 1
    write_pairs(pairs, before, distances, indices)
    write_pairs(skip(pairs, before + 1), k - before, distances + before, indices + before)
    if pairs.keys[k - (before == k)] == INFINITY and kind != PRECOMPUTED:
        if kind != NAN_EUCLIDEAN:
            distances_overflowed()
        for i in range(k):
            if distances[i] == INFINITY:
                distances[i] = NAN
    return 0


cdef int write_first_rows(Job job, Shortlist* shortlist) except -1 nogil:
    """Answer a blank query. Each share gives other rows, and the first share's win the merge."""
    cdef Py_ssize_t i
    shortlist.count = 0
    for i in range(shortlist.k):
        offer_one(shortlist, 1, job.share * shortlist.k + i)
    return write_nearest(job, shortlist, COSINE)


cdef int gather_within(Job job, Shortlist* shortlist) except -1 nogil:
    """Order a radius search's rows and set them aside, without the query's own."""
    cdef Pairs pairs = shortlist.pairs
    cdef Pairs ordered = pairs if job.by_distance else Pairs(pairs.rows, pairs.keys)
    cdef Reals rows, own = fill(job.first_self + shortlist.number if job.first_self >= 0 else -1)
    cdef Py_ssize_t v, count = job.found.count
    if job.counts_only:
        job.counts[shortlist.number] = shortlist.tally
        return 0
    job.reserve(&job.found, shortlist.count)
    if not ascends(ordered.keys, shortlist.count, may_tie=False):
        if job.by_distance or shortlist.count > SHORT_ROW_LIST:
            job.sort(ordered, shortlist.count)
        else:
            sort_short_by_row(pairs, shortlist.count)
    for v in range((shortlist.count + LANES - 1) // LANES):
        rows = load(pairs.rows + v * LANES)
        count = put_lanes(
            job.found.pairs, count, load(pairs.keys + v * LANES), rows,
            first_lanes(shortlist.count - v * LANES)
            & ~(mask_at_most(rows, own) & mask_at_most(own, rows)),
        )
    job.starts[shortlist.number] = job.found.count
    job.counts[shortlist.number], job.found.count = count - job.found.count, count
    return 0


cdef void lay_out_found(Job job, const double* values, Found* out) noexcept nogil:
    """Copy the keys or the rows of a radius search's lists, in the order of the queries."""
    cdef Py_ssize_t i, query, start
    for query in range(job.n_queries):
        start = job.starts[query]
        for i in range(job.counts[query]):
            out[i] = <Found>values[start + i]
        out += job.counts[query]


cdef tuple ragged_result(Job job):
    """Offsets, indices and distances of a radius search. Unwanted distances take no memory."""
    cdef Py_ssize_t query, count = job.found.count
    offsets, indices = empty(job.n_queries + 1, INT64), empty(count, INT64)
    distances = np.ndarray(count, buffer=bytes(8), strides=0) if job.rows_only else empty(count)
    cdef int64_t* ends = <int64_t*>address_of(offsets)
    cdef int64_t* rows = <int64_t*>address_of(indices)
    cdef double* keys = NULL if job.rows_only else <double*>address_of(distances)
    with nogil:
        ends[0] = 0
        for query in range(job.n_queries):
            ends[query + 1] = ends[query] + job.counts[query]
        lay_out_found(job, job.found.pairs.rows, rows)
        if keys != NULL:
            lay_out_found(job, job.found.pairs.keys, keys)
    return offsets, indices, distances
