# Distances that the caller has already computed, and has checked: only selection is left.

def repeats_a_column(const int64_t[::1] offsets, const int32_t[::1] columns, Py_ssize_t width):
    """Say whether a checked CSR matrix, in any order, stores one place twice."""
    cdef int64_t[::1] last_rows = np.zeros(width, np.int64)  # that have each column, from 1
    cdef Py_ssize_t row, i
    cdef bint found = False
    with nogil:
        for row in range(1, offsets.shape[0]):
            for i in range(offsets[row - 1], offsets[row]):
                found |= last_rows[columns[i]] == row
                last_rows[columns[i]] = row
    return found


@cython.final
cdef class Given(Scan):
    """A query is its distances to every row, or a sparse row of distances to some."""

    cdef Py_ssize_t max_batch(self, Job job) noexcept:
        return 1

    cdef open(self, Job job):
        if isinstance(job.queries, SparseRows):
            (<SparseRows>job.queries).longest_row(job.n_queries)
        else:
            job.dense_queries = Rows(job.queries)
            if job.dense_queries.count != job.n_queries or job.dense_queries.width != self.count:
                raise ValueError("The queries do not match the rows or the output in shape.")
            job.block = job.doubles(self.count)
        self.open_shortlists(job, 0)

    cdef int search(self, Job job, Py_ssize_t count) except -1 nogil:
        cdef Shortlist* shortlist = job.shortlists
        cdef Entries entries
        cdef Py_ssize_t i
        restart(shortlist, make_ruler(FINAL, 1, 0), None)
        if job.dense_queries is not None:
            job.spend(4 * self.count)
            job.dense_queries.read(shortlist.number, job.block)
            return self.offer_scores(job, shortlist, job.block, 0, self.count)
        entries = (<SparseRows>job.queries).row(shortlist.number)
        job.reserve(shortlist, entries.count)
        for i in range(entries.count):
            offer_one(shortlist, value_at(entries, i), entries.columns[i])
        return job.spend(32 * entries.count)
