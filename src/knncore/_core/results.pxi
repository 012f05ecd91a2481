# Writing a finished shortlist to the caller's arrays.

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
        job.sort(ordered, shortlist.count)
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


cdef tuple ragged_result(Job job):
    """Offsets, indices and distances of a radius search, in the order of the queries."""
    arrays = (np.zeros(job.n_queries + 1, np.int64), np.empty(job.found.count, np.int64),
              np.empty(job.found.count))
    cdef int64_t[::1] offsets = arrays[0], indices = arrays[1]
    cdef double[::1] distances = arrays[2]
    cdef Py_ssize_t query
    cdef Pairs pairs
    with nogil:
        for query in range(job.n_queries):
            pairs = skip(job.found.pairs, job.starts[query])
            write_pairs(pairs, job.counts[query], &distances[offsets[query]],
                        &indices[offsets[query]])
            offsets[query + 1] = offsets[query] + job.counts[query]
    return arrays
