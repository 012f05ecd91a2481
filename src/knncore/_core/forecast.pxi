# Guessing a query's k-th distance from those just before it, which the tree has put nearby.
#
# A search that starts with a good limit seldom has to lower it. The guess is then checked, and the
# search repeated without it if it was too low, so it never changes an answer.

cdef struct Forecast:
    double mean  # of recent k-th distances
    double margin  # the guess is margin * mean
    double record  # the recent share of guesses that were high enough, but not much too high


cdef inline Forecast make_forecast(Py_ssize_t k, Py_ssize_t width) noexcept nogil:
    """The count of rows in a ball varies by its square root: allow for 2.4 times that."""
    return Forecast(0, pow(1 + 2.4 / sqrt(<double>k), 1.0 / width), 0)


cdef inline void learn(Forecast* forecast, double distance) noexcept nogil:
    cdef double guess = forecast.margin * forecast.mean
    cdef bint was_close = (distance <= guess) & (guess < 2 * distance)
    forecast.record += (was_close - forecast.record) / 32
    forecast.mean = 0.6 * min(forecast.mean, 2 * distance) + 0.4 * distance


cdef inline double apply_guess(
    const Forecast* forecast, Shortlist* shortlist, Space space
) noexcept nogil:
    """Lower a new list's limit as if k rows met some score, and return that; or return inf."""
    if not forecast.record > 0.7:
        return INFINITY
    cdef double score = limit_from_distance(
        &shortlist.ruler, space, forecast.margin * forecast.mean
    )
    lower_limit(shortlist, score)
    shortlist.review_at = 3 * shortlist.k
    return score


cdef inline bint guess_held(const Shortlist* shortlist, double score) noexcept nogil:
    """Whether k rows did meet the score, or a limit proven since is lower than the guessed one."""
    return score == INFINITY or shortlist.limit < limit_from_score(&shortlist.ruler, score) or (
        count_at_most(shortlist.pairs.keys + shortlist.settled,
                      shortlist.count - shortlist.settled, score) >= shortlist.k
    )
