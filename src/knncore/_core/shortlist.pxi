# One query's candidates. An engine adds those within `limit`, and asks for a review at `review_at`.
#
#     0            settled              count
#     | distances  | scores, unmeasured |      room

cdef enum:
    CROWD = 1024  # more unmeasured candidates than this, and than 2k, are measured at once

cdef struct Shortlist:
    Pairs pairs
    Py_ssize_t capacity, settled, count
    Py_ssize_t review_at  # the count at which Engine.review is due
    Py_ssize_t k  # 0 in a radius search
    double limit  # a row with a higher score is not in the answer; but see Ruler.caution
    double reach  # nor is one at a greater distance
    Py_ssize_t measured  # rows given to the formula so far
    Py_ssize_t tally  # rows counted and let go
    Ruler ruler
    Py_ssize_t number  # of the query
    double* query
    double summary  # what the metric needs of the query alone: its size, or a cosine
    bint is_blank  # a query with no direction, at 1 from every row: only a radius needs a search


cdef inline void resume(Shortlist* shortlist, Ruler ruler, Space space) noexcept nogil:
    """Go on, from a settled list, with scores of this kind."""
    shortlist.ruler, shortlist.review_at = ruler, shortlist.count + (shortlist.k or CROWD)
    shortlist.limit = limit_from_distance(&ruler, space, shortlist.reach)


cdef inline void restart(Shortlist* shortlist, Ruler ruler, Space space) noexcept nogil:
    """Empty the list, to be filled with scores of this kind."""
    shortlist.settled = shortlist.count = shortlist.measured = shortlist.tally = 0
    if shortlist.k:
        shortlist.limit = shortlist.reach = -INFINITY if shortlist.is_blank else INFINITY
        shortlist.ruler, shortlist.review_at = ruler, shortlist.k
    else:
        resume(shortlist, ruler, space)


cdef inline Py_ssize_t put_lanes(
    Pairs pairs, Py_ssize_t count, Reals keys, Reals rows, unsigned mask
) noexcept nogil:
    """Append the masked lanes to a list that has room for a vector; return its new length."""
    store(pairs.keys + count, compress(keys, mask))
    store(pairs.rows + count, compress(rows, mask))
    return count + count_lanes(mask)


cdef inline void offer(
    Shortlist* shortlist, Reals scores, const int32_t* rows, unsigned mask
) noexcept nogil:
    shortlist.count = put_lanes(shortlist.pairs, shortlist.count, scores, load(rows), mask)


cdef inline void offer_one(Shortlist* shortlist, double score, double row) noexcept nogil:
    put(shortlist.pairs, shortlist.count, score, row)
    shortlist.count += 1


cdef inline void drop_above(Shortlist* shortlist, double ceiling) noexcept nogil:
    """Drop the unsettled candidates whose key exceeds the ceiling."""
    cdef Pairs pairs = shortlist.pairs
    cdef Py_ssize_t i = shortlist.settled, kept = i, count = shortlist.count
    cdef Reals keys, rows
    cdef unsigned mask
    while i < count:
        keys, rows = load(pairs.keys + i), load(pairs.rows + i)
        mask = mask_at_most(keys, fill(ceiling)) & first_lanes(count - i)
        kept = put_lanes(pairs, kept, keys, rows, mask)
        i += LANES
    shortlist.count = kept


cdef inline void lower_limit(Shortlist* shortlist, double kth_score) noexcept nogil:
    """Use the knowledge that k rows score no more than this."""
    shortlist.limit = min(limit_from_score(&shortlist.ruler, kth_score), shortlist.limit)


cdef inline void tighten(Shortlist* shortlist, Scratch scratch) noexcept nogil:
    cdef Py_ssize_t unsettled = shortlist.count - shortlist.settled
    if 0 < shortlist.k <= unsettled and shortlist.ruler.scoring != FLOORED:
        lower_limit(shortlist, kth_key_or_above(
            skip(shortlist.pairs, shortlist.settled), unsettled, shortlist.k, scratch
        ))
        drop_above(shortlist, shortlist.limit)


cdef inline void narrow_reach(Shortlist* shortlist, Space space, Scratch scratch) noexcept nogil:
    """Move the k best settled candidates to the front, and bound the search by the k-th."""
    if shortlist.settled >= shortlist.k:
        shortlist.reach = select(shortlist.pairs, shortlist.settled, shortlist.k, scratch)
        shortlist.limit = min(
            limit_from_distance(&shortlist.ruler, space, shortlist.reach), shortlist.limit
        )
