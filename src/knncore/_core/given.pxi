# Distances that the caller has already computed, and has checked: only selection is left.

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
        job.spend(4 * self.count)
        if job.dense_queries is not None:
            job.dense_queries.read(shortlist.number, job.block)
            return self.offer_scores(job, shortlist, job.block, 0, self.count)
        entries = (<SparseRows>job.queries).row(shortlist.number)
        job.reserve(shortlist, entries.count)
        for i in range(entries.count):
            offer_one(shortlist, value_at(entries, i), entries.columns[i])
        return 0
