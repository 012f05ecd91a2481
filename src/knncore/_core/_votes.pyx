# cython: autotestdict=False
"""Kernels that turn neighbour lists into votes and means.

Lists come in CSR form: query q owns the entries offsets[q] to offsets[q + 1]. Every sum runs left
to right over a list, so no result depends on the batch, and the result for the first k entries is
a stop on the way to the result for all of them.
"""

from libc.math cimport INFINITY, NAN, fmin, frexp, ldexp
from libc.stdint cimport INT64_MAX, int32_t, int64_t, uint64_t
from libc.stdlib cimport calloc, free


cdef enum TieRule:
    FIRST_CLASS, NEAREST, LAST_CLASS


cdef struct Lists:
    const int64_t* offsets
    const int64_t* voters
    const double* weights  # NULL: one vote each
    Py_ssize_t n_queries


cdef struct Candidate:
    double votes
    int64_t rank  # the lower rank wins a tie
    int32_t next_standing  # links the classes that have votes; -1 ends the chain
    bint standing


cdef struct Tally:
    Candidate* candidates  # one per class
    const int32_t* codes
    const double* class_weights  # NULL: all 1
    TieRule rule
    int32_t first_standing
    int32_t leader  # -1 before the first vote
    double lead
    int64_t lead_rank


cdef Lists as_lists(
    const int64_t[::1] offsets, const int64_t[::1] voters, const double[::1] weights, int64_t n_rows
) except *:
    cdef Lists lists = Lists(&offsets[0], &voters[0], NULL, offsets.shape[0] - 1)
    cdef Py_ssize_t entry
    cdef bint stray = False
    if weights is not None:
        lists.weights = &weights[0]
    with nogil:
        for entry in range(voters.shape[0]):
            stray |= <uint64_t>lists.voters[entry] >= <uint64_t>n_rows
    if stray:
        raise IndexError(f"A neighbour's index lies outside the {n_rows} training targets.")
    return lists


cdef inline int64_t end_of_prefix(const Lists* lists, Py_ssize_t query, int64_t k) noexcept nogil:
    return lists.offsets[query] + min(k, lists.offsets[query + 1] - lists.offsets[query])


cdef Tally new_tally(
    const int32_t[::1] codes, Py_ssize_t n_classes, const double[::1] class_weights, TieRule rule
) except *:
    cdef Tally tally = Tally(NULL, &codes[0], NULL, rule, -1, -1, -INFINITY, INT64_MAX)
    if class_weights is not None:
        tally.class_weights = &class_weights[0]
    tally.candidates = <Candidate*>calloc(n_classes, sizeof(Candidate))
    if tally.candidates == NULL:
        raise MemoryError()
    return tally


cdef inline void clear(Tally* tally) noexcept nogil:
    """Forget the votes, in time that doesn't grow with the number of classes."""
    cdef Candidate* candidate
    while tally.first_standing >= 0:
        candidate = &tally.candidates[tally.first_standing]
        candidate.votes, candidate.standing = 0, False
        tally.first_standing = candidate.next_standing
    tally.leader, tally.lead, tally.lead_rank = -1, -INFINITY, INT64_MAX


cdef inline double score(const Tally* tally, int32_t code) noexcept nogil:
    if tally.class_weights == NULL:
        return tally.candidates[code].votes
    return tally.candidates[code].votes * tally.class_weights[code]


cdef inline void challenge(Tally* tally, int32_t code) noexcept nogil:
    cdef double votes = score(tally, code)
    cdef int64_t rank = tally.candidates[code].rank
    # A mask, not a branch: in a close vote the lead changes hands at random.
    cdef int64_t wins = -<int64_t>(
        (votes > tally.lead) | ((votes >= tally.lead) & (rank < tally.lead_rank))
    )
    tally.leader ^= (tally.leader ^ code) & <int32_t>wins
    tally.lead_rank ^= (tally.lead_rank ^ rank) & wins
    tally.lead = max(tally.lead, votes)


cdef inline void recount(Tally* tally) noexcept nogil:
    cdef int32_t code = tally.first_standing
    tally.leader, tally.lead, tally.lead_rank = -1, -INFINITY, INT64_MAX
    while code >= 0:
        challenge(tally, code)
        code = tally.candidates[code].next_standing


cdef inline void cast_vote(Tally* tally, const Lists* lists, int64_t entry) noexcept nogil:
    cdef int32_t code = tally.codes[lists.voters[entry]]
    cdef double weight = 1 if lists.weights == NULL else lists.weights[entry]
    cdef Candidate* candidate = &tally.candidates[code]
    if weight == 0 or (tally.class_weights != NULL and tally.class_weights[code] == 0):
        return
    if not candidate.standing:
        candidate.standing = True
        candidate.rank = (
            code if tally.rule == FIRST_CLASS else entry if tally.rule == NEAREST else -code
        )
        candidate.next_standing = tally.first_standing
        tally.first_standing = code
    candidate.votes += weight
    if weight > 0:
        challenge(tally, code)  # no other class has moved
    else:
        recount(tally)


def elect(
    const int64_t[::1] offsets,
    const int64_t[::1] voters,
    const double[::1] weights,
    const int32_t[::1] codes,
    Py_ssize_t n_classes,
    const double[::1] class_weights,
    int rule,
    const int64_t[::1] stops,
    int64_t[:, ::1] winners,
):
    """Write the leading class after each of the ascending stops to winners[stop, query].

    With stops=None there is one stop, at the end. An empty list elects -1. Returns whether some
    other list cast no vote.
    """
    cdef Lists lists = as_lists(offsets, voters, weights, codes.shape[0])
    cdef Tally tally = new_tally(codes, n_classes, class_weights, <TieRule>rule)
    cdef int64_t entry, end
    cdef Py_ssize_t query, stop
    cdef bint silent = False
    with nogil:
        for query in range(lists.n_queries):
            entry = lists.offsets[query]
            for stop in range(winners.shape[0]):
                end = end_of_prefix(&lists, query, INT64_MAX if stops is None else stops[stop])
                while entry < end:
                    cast_vote(&tally, &lists, entry)
                    entry += 1
                winners[stop, query] = tally.leader
                silent |= tally.leader < 0 and end > lists.offsets[query]
            clear(&tally)
    free(tally.candidates)
    return silent


cdef inline bint write_shares(const Tally* tally, double* shares) noexcept nogil:
    cdef double total = 0
    cdef int32_t code = tally.first_standing
    while code >= 0:
        total += score(tally, code)
        code = tally.candidates[code].next_standing
    code = tally.first_standing
    while code >= 0:
        shares[code] = score(tally, code) / total
        code = tally.candidates[code].next_standing
    return total != 0


def share_votes(
    const int64_t[::1] offsets,
    const int64_t[::1] voters,
    const double[::1] weights,
    const int32_t[::1] codes,
    const double[::1] class_weights,
    int64_t k,
    const int64_t[::1] rows,
    double[:, ::1] shares,
):
    """Write each class's share of the first k votes to shares[rows[query]], which holds zeros.

    Returns whether some list that isn't empty cast no vote.
    """
    cdef Lists lists = as_lists(offsets, voters, weights, codes.shape[0])
    cdef Tally tally = new_tally(codes, shares.shape[1], class_weights, FIRST_CLASS)
    cdef Py_ssize_t query
    cdef int64_t entry, end
    cdef bint silent = False
    with nogil:
        for query in range(lists.n_queries):
            end = end_of_prefix(&lists, query, k)
            for entry in range(lists.offsets[query], end):
                cast_vote(&tally, &lists, entry)
            if not write_shares(&tally, &shares[rows[query], 0]):
                silent |= end > lists.offsets[query]
            clear(&tally)
    free(tally.candidates)
    return silent


def average(
    const int64_t[::1] offsets,
    const int64_t[::1] voters,
    const double[::1] weights,
    const double[:, ::1] targets,
    const int64_t[::1] stops,
    const int64_t[::1] rows,
    double[:, :, ::1] means,
):
    """Write the weighted mean after each of the ascending stops to means[stop, rows[query]].

    With stops=None there is one stop, at the end. The mean of an empty list is NaN. Returns
    whether the weights of some other list sum to zero.
    """
    cdef Lists lists = as_lists(offsets, voters, weights, targets.shape[0])
    cdef int64_t entry, end
    cdef Py_ssize_t query, output, stop
    cdef double weight, total, weighted_sum
    cdef bint silent = False
    with nogil:
        for query in range(lists.n_queries):
            for output in range(targets.shape[1]):
                entry, total, weighted_sum = lists.offsets[query], 0, 0
                for stop in range(means.shape[0]):
                    end = end_of_prefix(&lists, query, INT64_MAX if stops is None else stops[stop])
                    while entry < end:
                        weight = 1 if lists.weights == NULL else lists.weights[entry]
                        total += weight
                        weighted_sum += weight * targets[lists.voters[entry], output]
                        entry += 1
                    means[stop, rows[query], output] = weighted_sum / total if total != 0 else NAN
                    silent |= total == 0 and end > lists.offsets[query]
    return silent


def invert_distances(const int64_t[::1] offsets, const double[::1] distances, double[::1] weights):
    """Write weights in proportion to 1/distance. Neighbours at 0 share all; those at NaN get none.

    Each list is scaled by the power of two below its least distance. That moves no bit of a share
    or a mean, and keeps every weight within [0, 1] however small the distances are.
    """
    cdef Py_ssize_t query
    cdef int64_t entry
    cdef double least, scale, distance
    cdef int exponent
    with nogil:
        for query in range(offsets.shape[0] - 1):
            least = INFINITY
            for entry in range(offsets[query], offsets[query + 1]):
                if distances[entry] < least:
                    least = distances[entry]
            if not 0 < least < INFINITY:
                for entry in range(offsets[query], offsets[query + 1]):
                    weights[entry] = distances[entry] == least
                continue
            frexp(least, &exponent)
            scale = ldexp(0.5, exponent)
            for entry in range(offsets[query], offsets[query + 1]):
                distance = distances[entry]
                weights[entry] = scale / distance if distance == distance else 0


def fill(
    const int64_t[::1] offsets,
    const double[::1] available,
    double k,
    double slack,
    int64_t[::1] filled_offsets,
    int64_t[::1] entries,
    double[::1] copies,
    double[::1] lacking,
):
    """Take copies from the front of each list until it holds k, to within slack.

    Entry e offers available[e] copies. Each whole copy, and each part of one, becomes an entry of
    the output, so that whole weights give the very lists that repeated rows would. The output has
    room for k more entries per list than the input. lacking[query] is what the list fell short by.
    """
    cdef Py_ssize_t query
    cdef int64_t entry, n_filled = 0
    cdef double room, left, part
    with nogil:
        filled_offsets[0] = 0
        for query in range(offsets.shape[0] - 1):
            room = k
            for entry in range(offsets[query], offsets[query + 1]):
                left = available[entry]
                while left > 0 and room > slack:
                    part = fmin(left, 1)
                    if part > room + slack:
                        part = room
                    entries[n_filled], copies[n_filled] = entry, part
                    n_filled += 1
                    left -= part
                    room -= part
            filled_offsets[query + 1] = n_filled
            lacking[query] = room if room > slack else 0
