# What an engine's scores say about distances. docs/exactness.md has the proofs.

cdef enum Scoring:  # from the most telling to the least
    FINAL  # the score is the distance
    UNROOTED  # the score is the gap to the power p, on the rows themselves
    BOUNDED  # the score is that power of a gap between approximate points
    FLOORED  # the score is at most that

cdef struct Ruler:
    Scoring scoring
    double p
    double stretch  # 1 + the relative rounding error
    # Lengths are in the engine's unit, scores in its p-th power.
    double units_per_gap
    double row_slack  # how far a row's point may be from its approximation, and other rounding
    double query_slack  # the same for the query
    double fuzz  # how far a score may be from the approximate gap's power
    double blur  # see Space.blur_at
    double shortfall  # |query|² - |its approximation|²
    double sway  # 2 * query_slack * the longest row; inf where the bound that uses it is off
    double caution  # the share of the proven margin that a limit keeps; under 1 it needs a check

# Covers every term of a sum that has underflowed.
cdef double TINY_SCORE = 1e-307


cdef inline Ruler make_ruler(Scoring scoring, double p, double relative_error) noexcept nogil:
    """Under a p below 1, distances can underflow, and so tie, while their scores are far apart."""
    cdef double fuzz = pow(1e-300, p) if p < 1 else 0
    return Ruler(scoring, p, 1 + relative_error, 1, 0, 0, fuzz, 0, 0, INFINITY, 1)


cdef inline double gap_above(const Ruler* ruler, double score) noexcept nogil:
    """No row with this score has a larger gap."""
    cdef double gap
    score += ruler.fuzz
    if ruler.p == 1:
        gap = score + ruler.query_slack
    else:
        gap = min(sqrt(max(score + ruler.shortfall + ruler.sway, 0.0)),
                  sqrt(score) + ruler.query_slack)
    return (gap + ruler.row_slack) * ruler.stretch


cdef inline double score_above(const Ruler* ruler, double gap) noexcept nogil:
    """No row within this gap has a larger score."""
    cdef double near = gap * ruler.stretch + ruler.row_slack
    cdef double score = raise_to(near + ruler.query_slack, ruler.p)
    if ruler.sway < INFINITY:
        score = min(score, near * near - ruler.shortfall + ruler.sway)
    return score * ruler.stretch + ruler.fuzz + TINY_SCORE


cdef inline double score_error(const Ruler* ruler, double score) noexcept nogil:
    """How far a BOUNDED score, up to this one, may be from the power of its row's gap."""
    cdef double gap = raise_to(score + ruler.fuzz, 1 / ruler.p)
    return raise_to((gap + ruler.query_slack + ruler.row_slack) * ruler.stretch, ruler.p) - score


cdef inline double limit_from_score(const Ruler* ruler, double score) noexcept nogil:
    """The largest score of a row that may tie with or beat one with this score, if caution is 1."""
    if ruler.scoring == FINAL:
        return score
    if ruler.scoring == UNROOTED:  # sums a few ulps apart can share a root
        return score * ruler.stretch + (ruler.fuzz + TINY_SCORE)
    cdef double limit = score_above(ruler, gap_above(ruler, score + ruler.blur))
    return limit - (1 - ruler.caution) * (limit - score) if limit < INFINITY else limit


cdef inline double limit_from_distance(
    const Ruler* ruler, Space space, double distance
) noexcept nogil:
    """The largest score of a row that may be within this distance."""
    if ruler.scoring == FINAL:
        return distance
    return score_above(ruler, space.gap_at(distance) * ruler.units_per_gap)


cdef inline double sure_score(const Ruler* ruler, Space space, double distance) noexcept nogil:
    """Every row up to this score is within the distance: gap_above, undone. It may be negative."""
    if ruler.scoring not in (UNROOTED, BOUNDED) or space.norm == LP or space.mapping == PICKED:
        return -1
    cdef double gap = min(space.gap_at(distance), 1e140)  # so that no such distance overflows
    gap = gap * ruler.units_per_gap / (ruler.stretch * ruler.stretch) - ruler.row_slack
    cdef double score = -1
    if gap > ruler.query_slack:
        score = raise_to(gap - ruler.query_slack, ruler.p)
    if gap > 0 and ruler.sway < INFINITY:
        score = max(gap * gap / ruler.stretch - ruler.shortfall - ruler.sway, score)
    return score / ruler.stretch - ruler.fuzz - TINY_SCORE
