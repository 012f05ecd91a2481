# Sparse rows, through an inverted index: a query touches only the rows that share a feature.
#
# Features that both rows lack add exactly 0 to a fold, so skipping them keeps the dense bits.

cdef enum:
    SPARSE_BLOCK = 4096  # rows whose running sums stay in the first-level cache

cdef struct Entries:
    const int32_t* columns  # ascending, except in a precomputed graph
    const char* values
    Py_ssize_t count
    bint is_wide


cdef inline double value_at(Entries entries, Py_ssize_t i) noexcept nogil:
    if entries.is_wide:
        return (<const double*>entries.values)[i]
    return (<const float*>entries.values)[i]


@cython.final
cdef class SparseRows:
    """A canonical CSR matrix, which the caller has checked. values is a 1 x n matrix."""

    cdef const int64_t[::1] offsets
    cdef const int32_t[::1] columns
    cdef Rows values

    def __cinit__(self, offsets, columns, values):
        self.offsets, self.columns, self.values = offsets, columns, Rows(values)

    cdef Py_ssize_t longest_row(self, Py_ssize_t n_rows) except -1:
        cdef Py_ssize_t i, longest = 0
        if len(self.offsets) != n_rows + 1:
            raise ValueError("The queries do not match the output in shape.")
        for i in range(n_rows):
            longest = max(longest, self.row(i).count)
        return longest

    cdef inline Entries row(self, Py_ssize_t i) noexcept nogil:
        cdef Py_ssize_t start = self.offsets[i], item = self.values.view.itemsize
        return Entries(&self.columns[0] + start, self.values.address(0) + start * item,
                       self.offsets[i + 1] - start, item == 8)


cdef inline double sparse_term(bint squared, double value) noexcept nogil:
    return value * value if squared else fabs(value)


cdef double sparse_fold(bint squared, Entries a, Entries b) noexcept nogil:
    """The sum of |a - b|, or of its square, from left to right."""
    cdef Py_ssize_t i = 0, j = 0
    cdef bint in_a, in_b
    cdef double total = 0
    while i < a.count and j < b.count:
        in_a, in_b = a.columns[i] <= b.columns[j], b.columns[j] <= a.columns[i]
        total += sparse_term(squared, in_a * value_at(a, i) - in_b * value_at(b, j))
        i, j = i + in_a, j + in_b
    for i in range(i, a.count):
        total += sparse_term(squared, value_at(a, i))
    for j in range(j, b.count):
        total += sparse_term(squared, value_at(b, j))
    return total


cdef inline double sparse_size(bint squared, Entries a) noexcept nogil:
    return sparse_fold(squared, a, Entries(NULL, NULL, 0, False))


cdef inline Py_ssize_t add_postings(
    Entries postings, Py_ssize_t i, double value, bint squared, double* sums, Py_ssize_t start
) noexcept nogil:
    """Add one feature's part for a block of rows; return where the next block's postings start."""
    cdef double other
    while i < postings.count and postings.columns[i] < start + SPARSE_BLOCK:
        other = value_at(postings, i)
        sums[postings.columns[i] - start] += other * value if squared else (
            fabs(other) + fabs(value) - fabs(other - value)
        )
        i += 1
    return i


@cython.final
cdef class SparseScan(Scan):
    """postings is the transpose of the rows, kept for the sorted features that occur."""

    cdef SparseRows sparse_rows, postings
    cdef const int32_t[::1] features
    cdef double[::1] sizes
    cdef bint squared

    def __init__(self, formula, space, ids, SparseRows rows, SparseRows postings, features):
        Scan.__init__(self, formula, space, None, ids, None)
        self.sparse_rows, self.postings, self.features = rows, postings, features
        self.squared = self.formula.kind != MANHATTAN
        self.sizes = np.zeros(self.count + LANES)
        cdef Py_ssize_t i
        with nogil:
            for i in range(self.count):
                self.sizes[i] = sparse_size(self.squared, self.sparse_rows.row(i))

    cdef Py_ssize_t max_batch(self, Job job) noexcept:
        return 1

    cdef open(self, Job job):
        cdef Py_ssize_t longest = (<SparseRows?>job.queries).longest_row(job.n_queries)
        self.open_shortlists(job, 0)
        job.block = job.doubles(SPARSE_BLOCK)
        job.engine_state = job.allocate(2 * longest * sizeof(Py_ssize_t))

    cdef int search(self, Job job, Py_ssize_t count) except -1 nogil:
        cdef Shortlist* shortlist = job.shortlists
        cdef Entries query = (<SparseRows>job.queries).row(shortlist.number)
        cdef Py_ssize_t* lists = <Py_ssize_t*>job.engine_state
        cdef Py_ssize_t* cursors = lists + query.count
        cdef Py_ssize_t j, size, start = 0
        shortlist.summary = sparse_size(self.squared, query)
        restart(shortlist, self.ruler_for(shortlist.summary), self.space)
        for j in range(query.count):
            lists[j], cursors[j] = self.find(query.columns[j]), 0
        while start < self.count:
            size = min(self.count - start, <Py_ssize_t>SPARSE_BLOCK)
            memset(job.block, 0, size * sizeof(double))
            for j in range(query.count):
                if lists[j] >= 0:
                    cursors[j] = add_postings(self.postings.row(lists[j]), cursors[j],
                                              value_at(query, j), self.squared, job.block, start)
            self.score_sums(job.block, start, size, shortlist.summary)
            self.offer_scores(job, shortlist, job.block, start, size)
            job.spend(size * (query.count + 8))
            start += size
        return 0

    cdef inline Py_ssize_t find(self, int32_t feature) noexcept nogil:
        """The number of a feature's postings, or -1."""
        cdef Py_ssize_t half, low = 0, count = self.features.shape[0]
        while count > 1:
            half = count // 2
            low += half if self.features[low + half] <= feature else 0
            count -= half
        return low if count and self.features[low] == feature else -1

    cdef inline Ruler ruler_for(self, double size) noexcept nogil:
        """A cosine is exact. The others subtract sums, losing a fraction of the two rows' sizes,
        and a row's length is at most the query's plus the gap.
        """
        cdef double error = self.space.relative_error
        if self.formula.kind == COSINE:
            return make_ruler(FINAL, 1, 0)
        cdef Ruler ruler = make_ruler(BOUNDED, 1 + self.squared, 4 * error)
        ruler.fuzz, ruler.row_slack = 4 * error * size, self.space.absolute_error
        return ruler

    cdef inline void score_sums(
        self, double* sums, Py_ssize_t start, Py_ssize_t size, double query_size
    ) noexcept nogil:
        cdef Reals shared, sizes
        cdef Py_ssize_t v
        for v in range((size + LANES - 1) // LANES):
            shared, sizes = load(sums + v * LANES), load(&self.sizes[start + v * LANES])
            if self.formula.kind == COSINE:
                store(sums + v * LANES, self.formula.finish(Sums(shared, sizes), query_size))
            else:
                shared = multiply(shared, fill(1 + self.squared))
                sizes = add(sizes, fill(query_size))
                store(sums + v * LANES, maximum(subtract(sizes, shared), fill(0)))

    cdef int measure(self, Job job, Shortlist* shortlist, Py_ssize_t count) except -1 nogil:
        cdef Entries query = (<SparseRows>job.queries).row(shortlist.number), row
        cdef Pairs pairs = skip(shortlist.pairs, shortlist.settled)
        cdef double total
        cdef Py_ssize_t i
        for i in range(count):
            row = self.sparse_rows.row(<Py_ssize_t>pairs.rows[i])
            total = sparse_fold(self.squared, row, query)
            pairs.keys[i] = first_lane(self.formula.finish(Sums(fill(total), fill(0)), 0))
            job.spend(32 * (row.count + query.count))
        return 0
