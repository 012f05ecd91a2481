# Threads that make the same call, with the same Turns, divide its queries as they go.

cdef enum:
    STRETCHES = 8  # a thread takes this share of the turns that are left


@cython.final
cdef class Turns(Arena):
    cdef cython.pythread_type_lock lock
    cdef bint is_planned  # by the first job to come; the others take over its order and leaves
    cdef int32_t* order
    cdef int32_t* leaves
    cdef Py_ssize_t count, n_unanswered
    cdef readonly Py_ssize_t n_left  # that no thread has taken

    def __cinit__(self, Py_ssize_t count):
        self.count = self.n_left = self.n_unanswered = count

    def claim_answers(self):
        """Return True, to one caller only, once every query has its answer."""
        cdef bint is_complete
        with self.lock:
            is_complete = self.n_unanswered == 0
            self.n_unanswered -= is_complete
        return is_complete

    cdef Span exchange(self, Span answered, Py_ssize_t batch) noexcept nogil:
        """Hand in a stretch of turns for the next, which is empty when none is left."""
        cdef Span stretch
        with self.lock:
            self.n_unanswered -= answered.count
            stretch.start = self.count - self.n_left
            stretch.count = min(round_up(self.n_left // STRETCHES + 1, batch), self.n_left)
            self.n_left -= stretch.count
        return stretch
