# Keeping a 16-bit dot8 exact. Before VNNI there is no other, and it does twice a dot16's work.
#
# Each half of a word has its own sum, which wraps. It starts from a value that cancels the rows'
# offset, and is widened after a "lap" of at most LAP words. By Cauchy-Schwarz it is then exact, if
# the lengths of what it has taken from the row and from the query multiply to an int16.

cdef enum:
    MAX_HALF_SUM = 32767
    # dot8 cannot saturate if the sizes of the query's two bytes in a half total at most this.
    MAX_PAIR = 128


cdef inline double start_laps(const Grid* grid, const int32_t* words, Lap* laps) noexcept nogil:
    """Set the starts for a query's code, and return the size of its largest pair."""
    cdef const int8_t* values = <const int8_t*>words
    cdef Py_ssize_t lap, word, half
    cdef int first, second, largest = 0
    cdef uint16_t starts[2]
    for lap in range(grid.n_laps):
        starts[0] = starts[1] = 0
        for word in range(lap * LAP, min((lap + 1) * LAP, grid.n_words)):
            for half in range(2):
                first, second = values[4 * word + 2 * half], values[4 * word + 2 * half + 1]
                starts[half] -= DOT8_OFFSET * (first + second)
                largest = max(largest, abs(first) + abs(second))
        laps[lap].start = read_word(starts)
    return largest


cdef inline double prepare_laps(
    const Grid* grid, const int32_t* words, Lap* laps, double largest_sum
) noexcept nogil:
    """Start a query's laps, and say how large its code is. Up to 1 its sums are exact."""
    if not (grid.bytes and DOT8_BITS == 16):
        return 0
    return max(start_laps(grid, words, laps) / MAX_PAIR, largest_sum / MAX_HALF_SUM)
