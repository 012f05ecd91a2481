# The exact scan: every row, in float64. It serves any metric, and any query that defeats a
# faster engine.

cdef enum:
    SCAN_BLOCK_BYTES = 24 << 10  # a block of strips stays in the first-level cache
    MAX_SCAN_BLOCK = 512


cdef inline double ordered_limit(const Shortlist* shortlist) noexcept nogil:
    """The limit when rows come in index order, where a later row cannot win a tie."""
    if shortlist.k and shortlist.ruler.scoring == FINAL and shortlist.limit < INFINITY:
        return nextafter(shortlist.limit, -INFINITY)
    return shortlist.limit


cdef class Scan(Engine):
    cdef bint is_shuffled  # ids do not ascend

    cdef int search(self, Job job, Py_ssize_t count) except -1 nogil:
        cdef Shortlist* shortlists[MAX_BATCH]
        cdef Py_ssize_t i
        for i in range(count):
            shortlists[i] = &job.shortlists[i]
        return self.scan(job, shortlists, count, job.share_start(self.count, 0),
                         job.share_start(self.count, 1))

    cdef int scan(
        self, Job job, Shortlist** shortlists, Py_ssize_t count, Py_ssize_t start, Py_ssize_t stop
    ) except -1 nogil:
        """Restart some shortlists, and fill them from ids[start:stop]."""
        cdef Py_ssize_t i, size, width = self.rows.width
        cdef Py_ssize_t block = round_up(
            min(SCAN_BLOCK_BYTES // (8 * width) + 1, MAX_SCAN_BLOCK, stop - start), STRIP
        )
        cdef Ruler ruler = make_ruler(FINAL, 1, 0)
        if self.formula.kind == MINKOWSKI:
            ruler = make_ruler(UNROOTED, self.formula.p, self.space.relative_error)
        for i in range(count):
            restart(shortlists[i], ruler, self.space)
        if count and job.block == NULL:
            job.block = job.doubles(block * width)
        while count and start < stop:
            size = min(block, stop - start)
            for i in range((size + STRIP - 1) // STRIP):
                read_strip(job, self.formula, self.rows, self.ids + start + i * STRIP, STRIP,
                           job.block + i * STRIP * width)
            for i in range(count):
                self.scan_block(job, shortlists[i], start, size)
                job.spend(size * self.formula.cost)
            job.effort += size * count
            start += size
        return 0

    cdef int scan_block(
        self, Job job, Shortlist* shortlist, Py_ssize_t start, Py_ssize_t size
    ) except -1 nogil:
        cdef double scores[MAX_SCAN_BLOCK]
        cdef Py_ssize_t i, width = self.rows.width
        for i in range((size + STRIP - 1) // STRIP):
            self.score_strip(shortlist, job.block + i * STRIP * width, &scores[i * STRIP])
        return self.offer_scores(job, shortlist, scores, start, size)

    cdef inline void score_strip(
        self, Shortlist* shortlist, const double* strip, double* scores
    ) noexcept nogil:
        cdef Sums sums[STRIP_VECTORS]
        cdef double row[2]
        cdef Query query
        cdef Py_ssize_t i
        if self.formula.kind == MINKOWSKI:
            query = Query(shortlist.query, self.rows.width, &self.space.factors[0], self.formula.p)
            fold(<Powered*>NULL, &query, strip, sums)
            for i in range(STRIP_VECTORS):
                store(scores + i * LANES, sums[i].main)
        elif self.formula.kind == HAVERSINE:
            for i in range(STRIP):
                row[0], row[1] = strip[i], strip[STRIP + i]
                scores[i] = haversine(shortlist.query, shortlist.summary, row)
        else:
            self.formula.measure(shortlist.query, shortlist.summary, strip, STRIP, scores)

    cdef int offer_scores(
        self, Job job, Shortlist* shortlist, const double* scores, Py_ssize_t start,
        Py_ssize_t size,
    ) except -1 nogil:
        """Offer the rows ids[start:start + size], a few at a time so that the limit keeps up."""
        cdef Py_ssize_t i = 0
        cdef Reals vector, limit
        cdef unsigned mask
        job.reserve(shortlist, size)
        while i < size:
            limit = fill(shortlist.limit if self.is_shuffled else ordered_limit(shortlist))
            while i < size and shortlist.count < shortlist.review_at + STRIP:
                vector = load(scores + i)
                mask = mask_at_most(vector, limit)
                if mask:
                    offer(shortlist, vector, self.ids + start + i, mask & first_lanes(size - i))
                i += LANES
            if shortlist.count >= shortlist.review_at:
                self.review(job, shortlist)
                job.reserve(shortlist, size)
        return 0
