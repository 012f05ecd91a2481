# The state of one call: its queries, working memory and output. Engines themselves never change.

cdef enum:
    POLL_WORK = 40_000_000  # plain terms between polls: about 5 ms
    LONG_LIST = 1 << 18
    LOOK_AHEAD = 16


class Crowded(Exception):
    """A radius search has outgrown its budget: ask again with fewer queries."""


class Refused(Exception):
    """A query holds a value that the metric does not take."""


@cython.final
cdef class Job(Arena):
    cdef object queries
    cdef Rows dense_queries
    cdef Py_ssize_t n_queries
    cdef Py_ssize_t first_self  # the training row that is query 0, or -1
    cdef int share, n_shares  # this call searches one share of the training rows
    cdef int32_t* order  # in which to take the queries, or NULL
    cdef int32_t* leaves  # of each query, if an engine orders them by a tree
    cdef object poll  # called now and then; raises to stop the search
    cdef double unpolled
    cdef double effort  # rows and boxes scored in float64

    cdef Shortlist* shortlists
    cdef Py_ssize_t batch
    cdef Scratch scratch
    cdef Py_ssize_t scratch_capacity
    cdef double* strip
    cdef double* row_buffer  # LANES rows
    cdef double* block  # strips of the exact scan, or the point of a query to the tree
    cdef void* engine_state

    # Where the k nearest go.
    cdef Py_ssize_t k
    cdef double* distances
    cdef int64_t* indices

    # A radius search gathers its rows in `found`, in the order that it takes the queries.
    cdef const double* radii
    cdef bint counts_only, by_distance
    cdef bint rows_only  # those that are surely in reach are not measured, and get a distance of 0
    cdef Shortlist found
    cdef int64_t* starts
    cdef int64_t* counts
    cdef Py_ssize_t room  # candidates that the lists may still grow by

    def __cinit__(self):
        self.first_self, self.n_shares, self.room = -1, 1, PY_SSIZE_T_MAX

    def __dealloc__(self):
        for i in range(self.batch):
            free_pairs(self.shortlists[i].pairs)
        free_pairs(self.found.pairs)
        free(self.scratch.places)

    cdef inline int reserve(self, Shortlist* shortlist, Py_ssize_t more) except -1 nogil:
        if shortlist.count + more + PADDING > shortlist.capacity:
            self.grow(shortlist, shortlist.count + more + PADDING)
        return 0

    cdef int grow(self, Shortlist* shortlist, Py_ssize_t needed) except -1 nogil:
        cdef Py_ssize_t capacity = needed + needed // 2
        cdef Py_ssize_t fixed = 2 * CROWD  # engines reserve this much, whatever they find
        self.room -= max(capacity, fixed) - max(shortlist.capacity, fixed)
        if self.room < 0:
            with gil:
                PyErr_CheckSignals()  # building a traceback would swallow a pending Ctrl-C
                raise Crowded
        shortlist.pairs.keys = <double*>resized(shortlist.pairs.keys, capacity * sizeof(double))
        shortlist.pairs.rows = <double*>resized(shortlist.pairs.rows, capacity * sizeof(double))
        shortlist.capacity = capacity
        if capacity > self.scratch_capacity and shortlist != &self.found:
            self.scratch = scratch_in(
                resized(self.scratch.places, scratch_bytes(capacity)), capacity
            )
            self.scratch_capacity = capacity
        return 0

    cdef inline int spend(self, double work) except -1 nogil:
        self.unpolled += work
        if self.unpolled > POLL_WORK:
            self.unpolled = 0
            with gil:
                if self.poll is not None:
                    self.poll()
                PyErr_CheckSignals()
        return 0

    cdef int sort(self, Pairs pairs, Py_ssize_t count) except -1 nogil:
        """Sort a list, polling between the parts of a very long one."""
        cdef Py_ssize_t front
        for _ in range(MAX_PARTITIONS if count > LONG_LIST else 0):
            front = partition(pairs, count, self.scratch)
            if 2 * front < count:  # recursing on the smaller part bounds the depth
                self.sort(pairs, front)
                pairs, count = skip(pairs, front), count - front
            else:
                self.sort(skip(pairs, front), count - front)
                count = front
            if count <= LONG_LIST:
                break
        sort(pairs, count, self.scratch, 0, MAX_DEALS)
        return self.spend(128 * count)

    cdef inline Py_ssize_t take_query(self, Py_ssize_t turn) noexcept nogil:
        """The query whose turn it is. If they are out of order, fetch a later one's memory."""
        if self.order == NULL:
            return turn
        cdef Py_ssize_t later = self.order[min(turn + LOOK_AHEAD, self.n_queries - 1)]
        prefetch(self.dense_queries.address(later))
        prefetch(self.leaves + later)
        if self.k:
            prefetch(self.distances + later * self.k)
            prefetch(self.indices + later * self.k)
            prefetch(self.distances + (later + 1) * self.k - 1)
            prefetch(self.indices + (later + 1) * self.k - 1)
        return self.order[turn]

    cdef inline Py_ssize_t share_start(self, Py_ssize_t count, int offset) noexcept nogil:
        """Where this share (offset 0) or the next (offset 1) starts among count items."""
        return count * (self.share + offset) // self.n_shares


cdef void* resized(void* block, size_t n_bytes) except NULL nogil:
    cdef void* moved = realloc(block, n_bytes)
    if moved == NULL:
        out_of_memory(n_bytes)
    return moved


cdef inline void free_pairs(Pairs pairs) noexcept nogil:
    free(pairs.keys)
    free(pairs.rows)
