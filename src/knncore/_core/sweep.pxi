# A batch of queries on its way over the screen's blocks.

cdef enum:
    # A run's codes stay in the second-level cache, and its merits in the first.
    RUN_BYTES = 384 << 10
    RUN_ROWS = 1024 - 768 * (PANEL < 16)  # and its panels fit a mask
    MERIT_STRIDE = RUN_ROWS + 48  # off a multiple of 4096 bytes, which alias

cdef struct Sweep:
    Aim* aims
    float limits[MAX_BATCH]  # on a box's score; negative for a query that is done
    Py_ssize_t first, after  # the blocks of the job's share
    Py_ssize_t origin  # the block from which to work outwards
    # The rows beside which a query's survivors are judged: those swept, if they are a fair sample.
    Py_ssize_t n_judged
    int crew[MAX_BATCH]  # the queries that visit the present block
    float* leading  # [feature][query], for the boxes
    int32_t* merits
    Py_ssize_t longest_run
    double caution  # for the next queries' rulers
    Codes codes
    Tile tile
    Matrix matrix

cdef struct Run:
    Py_ssize_t place, panel, count  # the first of some rows in ids and in the panels


cdef inline Py_ssize_t successor(const Sweep* sweep, Py_ssize_t block, double leap) noexcept nogil:
    """The next in a cycle through the share's blocks, by an odd stride modulo a power of two.

    The stride is about this share of the way round.
    """
    cdef Py_ssize_t period = 1, turn = block - sweep.first
    while period < sweep.after - sweep.first:
        period *= 2
    while True:
        turn = (turn + (<Py_ssize_t>(leap * period) | 1)) & (period - 1)
        if sweep.first + turn < sweep.after:
            return sweep.first + turn


cdef inline Py_ssize_t call_crew(Sweep* sweep, Party party, Py_ssize_t block) noexcept nogil:
    """List the party's queries that are still screening, and have yet to visit a block."""
    cdef Py_ssize_t word, i, n_crew = 0
    cdef uint64_t mask
    for word in range(PARTY_WORDS):
        mask = party.masks[word]
        while mask:
            i = 64 * word + lowest_bit(mask)
            mask &= mask - 1
            sweep.crew[n_crew] = <int>i
            n_crew += (sweep.aims[i].home != block) & (sweep.limits[i] >= 0)
    return n_crew
