# Sparse rows, through an inverted index: a query touches only the rows that share a feature.
#
# Features that both rows lack add exactly 0 to a fold, so skipping them keeps the dense bits. The
# commonest features are also kept as dense columns, which are added a vector at a time.

cdef enum:
    SPARSE_BLOCK = 2048 << (LANES == 8)  # rows whose running sums stay in the first-level cache
    SPARSE_BATCH = 60  # queries that share the reading of a block's columns
    SPARSE_RUN = 256  # rows that are scored under one limit

cdef struct Entries:
    const int32_t* columns  # ascending, except in a precomputed graph
    const char* values
    Py_ssize_t count
    bint is_wide

cdef struct Cursor:
    # Where one of a query's features is indexed.
    int64_t next  # of the postings
    int32_t left  # postings that are still to be added
    int32_t column  # or -1, if the feature is not common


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


cdef inline double shared_part(bint squared, double a, double b) noexcept nogil:
    """What a feature takes off the sum of two rows' sizes, halved if they are squared."""
    return a * b if squared else fabs(a) + fabs(b) - fabs(a - b)


cdef inline void add_column(
    const Real* column, double value, bint squared, double* sums, Span block
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(block.count):
        sums[i] += shared_part(squared, column[block.start + i], value)


cdef inline void add_postings(
    const Real* values, const int32_t* rows, Cursor* cursor, double value, bint squared,
    double* sums, Span block,
) noexcept nogil:
    cdef Py_ssize_t i = cursor.next, stop = i + cursor.left
    while i < stop and rows[i] < block.start + block.count:
        sums[rows[i] - block.start] += shared_part(squared, values[i], value)
        i += 1
    cursor.next, cursor.left = i, <int32_t>(stop - i)


cdef inline void add_features(
    const Real* values, SparseScan scan, Entries query, Cursor* cursors, double* sums, Span block
) noexcept nogil:
    """Sum a query's shared parts for the next block of rows. values are those of the postings."""
    cdef const int32_t* rows = &scan.postings.columns[0]
    cdef Py_ssize_t j
    memset(sums, 0, round_up(block.count, LANES) * sizeof(double))
    for j in range(query.count):
        if cursors[j].column >= 0:
            add_column(<const Real*>scan.columns.address(cursors[j].column), value_at(query, j),
                       scan.squared, sums, block)
        else:
            add_postings(values, rows, &cursors[j], value_at(query, j), scan.squared, sums, block)


cdef inline Entries query_of(Job job, const Shortlist* shortlist) noexcept nogil:
    return (<SparseRows>job.queries).row(shortlist.number)


cdef inline Py_ssize_t find_feature(const int32_t[::1] features, int32_t feature) noexcept nogil:
    """The place of a feature among some sorted ones, or -1."""
    cdef Py_ssize_t half, low = 0, count = features.shape[0]
    if feature < count and features[feature] == feature:  # as always, unless they are hashed
        return feature
    while count > 1:
        half = count // 2
        low += half if features[low + half] <= feature else 0
        count -= half
    return low if count and features[low] == feature else -1


@cython.final
cdef class SparseScan(Scan):
    """The rows transposed: as postings for the sorted features that occur, and as columns too for
    the common ones.
    """

    cdef SparseRows sparse_rows, postings
    cdef Rows columns
    cdef const int32_t[::1] features, column_of  # the latter is -1 for a feature that has none
    cdef double[::1] sizes
    cdef bint squared

    def __init__(
        self, formula, space, ids, SparseRows rows, features, postings, column_of, columns
    ):
        Scan.__init__(self, formula, space, None, ids, None)
        self.sparse_rows, self.features, self.column_of = rows, features, column_of
        self.columns, self.postings = Rows(columns), postings
        self.squared = self.formula.kind != MANHATTAN
        self.sizes = np.zeros(self.count + LANES)
        cdef Py_ssize_t i
        with nogil:
            for i in range(self.count):
                self.sizes[i] = sparse_size(self.squared, self.sparse_rows.row(i))

    cdef Py_ssize_t max_batch(self, Job job) noexcept:
        return SPARSE_BATCH

    cdef open(self, Job job):
        cdef size_t size = (<SparseRows?>job.queries).longest_row(job.n_queries) * sizeof(Cursor)
        self.open_shortlists(job, size // sizeof(double))
        job.block = job.doubles(SPARSE_BLOCK)
        job.engine_state = job.allocate(job.batch * size)

    cdef int search(self, Job job, Py_ssize_t count) except -1 nogil:
        cdef Cursor* cursors = <Cursor*>job.engine_state
        cdef const char* values = self.postings.values.address(0)
        cdef Span block = Span(0, 0)
        cdef Entries query
        cdef Py_ssize_t i
        for i in range(count):
            query = query_of(job, &job.shortlists[i])
            self.enlist(&job.shortlists[i], query, cursors)
            cursors += query.count
        while block.start < self.count:
            block.count = min(self.count - block.start, <Py_ssize_t>SPARSE_BLOCK)
            cursors = <Cursor*>job.engine_state
            for i in range(count):
                query = query_of(job, &job.shortlists[i])
                if self.columns.view.itemsize == 8:
                    add_features(<const double*>values, self, query, cursors, job.block, block)
                else:
                    add_features(<const float*>values, self, query, cursors, job.block, block)
                self.offer_sums(job, &job.shortlists[i], block)
                job.spend(block.count * (query.count + 8))
                cursors += query.count
            block.start += block.count
        return 0

    cdef void enlist(self, Shortlist* shortlist, Entries query, Cursor* cursors) noexcept nogil:
        cdef Py_ssize_t j, place
        shortlist.summary = sparse_size(self.squared, query)
        restart(shortlist, self.ruler_for(shortlist.summary), self.space)
        for j in range(query.count):
            place = find_feature(self.features, query.columns[j])
            cursors[j] = Cursor(0, 0, -1) if place < 0 else Cursor(
                self.postings.offsets[place], <int32_t>self.postings.row(place).count,
                self.column_of[place],
            )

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

    cdef int offer_sums(self, Job job, Shortlist* shortlist, Span block) except -1 nogil:
        cdef Py_ssize_t run, size, start
        cdef double* sums
        for run in range((block.count + SPARSE_RUN - 1) // SPARSE_RUN):
            sums, start = job.block + run * SPARSE_RUN, block.start + run * SPARSE_RUN
            size = min(block.start + block.count - start, <Py_ssize_t>SPARSE_RUN)
            if self.score_sums(shortlist, sums, &self.sizes[start], size):
                self.offer_scores(job, shortlist, sums, start, size)
        return 0

    cdef inline bint score_sums(
        self, const Shortlist* shortlist, double* sums, const double* sizes, Py_ssize_t count
    ) noexcept nogil:
        """Turn sums into scores, and say whether any may be within the limit.

        A cosine's root and division are skipped where its square is clearly too small.
        """
        cdef double query_size = shortlist.summary, cosine = max(1 - shortlist.limit - 1e-9, 0.0)
        cdef Reals shared, size, score, least = fill(INFINITY)
        cdef Reals floor = fill(cosine * cosine * query_size), limit = fill(shortlist.limit)
        cdef bint is_cosine = self.formula.kind == COSINE
        cdef Py_ssize_t v
        for v in range((count + LANES - 1) // LANES):
            shared, size = load(sums + v * LANES), load(sizes + v * LANES)
            if not is_cosine:
                shared = multiply(shared, fill(1 + self.squared))
                score = maximum(subtract(add(size, fill(query_size)), shared), fill(0))
            elif mask_at_most(multiply(size, floor), multiply(shared, shared)):
                score = self.formula.finish(Sums(shared, size), query_size)
            else:
                score = fill(INFINITY)
            store(sums + v * LANES, score)
            least = minimum(score, least)
        return mask_at_most(least, limit)

    cdef int measure(self, Job job, Shortlist* shortlist, Py_ssize_t count) except -1 nogil:
        cdef Entries query = query_of(job, shortlist), row
        cdef Pairs pairs = skip(shortlist.pairs, shortlist.settled)
        cdef double total
        cdef Py_ssize_t i
        for i in range(count):
            row = self.sparse_rows.row(<Py_ssize_t>pairs.rows[i])
            total = sparse_fold(self.squared, row, query)
            pairs.keys[i] = first_lane(self.formula.finish(Sums(fill(total), fill(0)), 0))
            job.spend(32 * (row.count + query.count))
        return 0
