# Boolean metrics, and Hamming on 0/1 rows: a scan over packed bits.
#
#     packed[strip][word][row of the strip], 64 features to a word

cdef enum:
    BIT_VECTORS = 4
    BIT_STRIP = BIT_VECTORS * LANES
    BIT_BLOCK = 1024
    WORDS_PER_COUNT = 31  # as many as count_common can add up

cdef struct Sieve:
    # A row within the limit shares at least slope * (its own bits) + offset with the query.
    Reals slope, offset


cdef inline double pack_bits(
    const double* row, Py_ssize_t width, uint64_t* words, Py_ssize_t stride
) noexcept nogil:
    """Set a bit for each value that is not 0, and return their number. row is padded with 0."""
    cdef Py_ssize_t v, word, n_vectors = (width + LANES - 1) // LANES, ones = 0
    cdef uint64_t bits
    cdef unsigned mask
    for word in range((width + 63) // 64):
        bits = 0
        for v in range(min(64 // LANES, n_vectors - word * (64 // LANES))):
            mask = mask_at_most(absolute(load(row + word * 64 + v * LANES)), fill(0)) ^ ALL_LANES
            bits |= <uint64_t>mask << (v * LANES)
            ones += count_lanes(mask)
        words[word * stride] = bits
    return ones


cdef inline bint is_binary(const double* row, Py_ssize_t width) noexcept nogil:
    cdef Py_ssize_t j
    cdef int others = 0
    for j in range(width):
        others |= (row[j] != 0) & (row[j] != 1)
    return not others


@cython.final
cdef class BitScan(Scan):
    cdef Buffer packed_buffer, ones_buffer
    cdef uint64_t* packed
    cdef double* ones
    cdef Py_ssize_t n_words
    cdef readonly Py_ssize_t n_strips

    def __init__(self, formula, space, rows, ids, next_copy):
        Scan.__init__(self, formula, space, rows, ids, next_copy)
        self.n_words = (self.rows.width + 63) // 64
        self.n_strips = (self.count + BIT_STRIP - 1) // BIT_STRIP
        self.packed_buffer = Buffer(self.n_strips * BIT_STRIP * self.n_words * sizeof(uint64_t))
        self.ones_buffer = Buffer(self.n_strips * BIT_STRIP * sizeof(double))
        self.packed, self.ones = <uint64_t*>self.packed_buffer.data, <double*>self.ones_buffer.data

    def pack(self, Py_ssize_t start, Py_ssize_t stop, bint must_be_binary):
        """Pack a range of strips. Return False if values must be 0 or 1, and one is not."""
        cdef Arena arena = Arena()
        cdef double* row = arena.doubles(self.rows.width)
        cdef uint64_t* words
        cdef bint binary = True
        cdef Py_ssize_t slot, lane
        with nogil:
            for slot in range(start * BIT_STRIP, stop * BIT_STRIP):
                self.rows.read(self.ids[slot], row)
                lane = slot % BIT_STRIP
                words = self.packed + (slot - lane) * self.n_words + lane
                self.ones[slot] = pack_bits(row, self.rows.width, words, BIT_STRIP)
                binary &= not must_be_binary or is_binary(row, self.rows.width)
        return binary

    cdef open(self, Job job):
        Scan.open(self, job)
        job.engine_state = job.allocate(job.batch * self.n_words * sizeof(uint64_t))

    cdef int search(self, Job job, Py_ssize_t count) except -1 nogil:
        cdef Shortlist* unpackable[MAX_BATCH]
        cdef Shortlist* packable[MAX_BATCH]
        cdef uint64_t* words = <uint64_t*>job.engine_state
        cdef Shortlist* shortlist
        cdef Py_ssize_t i, size, n_packable = 0, width = self.rows.width
        cdef Py_ssize_t first = job.share_start(self.n_strips, 0) * BIT_STRIP, start = first
        cdef Py_ssize_t stop = min(job.share_start(self.n_strips, 1) * BIT_STRIP, self.count)
        for i in range(count):
            shortlist = &job.shortlists[i]
            if self.formula.kind == HAMMING and not is_binary(shortlist.query, width):
                unpackable[i - n_packable] = shortlist
                continue
            restart(shortlist, make_ruler(FINAL, 1, 0), None)
            shortlist.summary = pack_bits(
                shortlist.query, width, words + n_packable * self.n_words, 1
            )
            packable[n_packable] = shortlist
            n_packable += 1
        while start < stop:
            size = min(stop - start, <Py_ssize_t>BIT_BLOCK)
            for i in range(n_packable):
                self.scan_bits(job, packable[i], words + i * self.n_words, start, size)
            job.spend(n_packable * size * (self.n_words + 2) * 2)
            start += size
        return self.scan(job, unpackable, count - n_packable, first, stop)

    cdef int scan_bits(
        self, Job job, Shortlist* shortlist, const uint64_t* query, Py_ssize_t start,
        Py_ssize_t size,
    ) except -1 nogil:
        cdef Reals both[BIT_VECTORS]
        cdef double limit = ordered_limit(shortlist)
        cdef Sieve sieve = make_sieve(self.formula.kind, shortlist.summary, self.rows.width, limit)
        cdef Py_ssize_t v, strip = start, stop = start + size, n_words = self.n_words
        cdef const uint64_t* packed = self.packed
        cdef const double* ones = self.ones
        cdef unsigned passing
        cdef Reals needed
        job.reserve(shortlist, size + BIT_STRIP)
        while strip < stop:
            count_both(packed + strip * n_words, query, n_words, both)
            passing = 0
            for v in range(BIT_VECTORS):
                needed = add(multiply(load(ones + strip + v * LANES), sieve.slope), sieve.offset)
                passing |= mask_at_most(needed, both[v])
            if passing:
                for v in range(BIT_VECTORS):
                    self.offer_counts(shortlist, both[v], strip + v * LANES, stop, limit)
            strip += BIT_STRIP
        if shortlist.count >= shortlist.review_at:
            self.review(job, shortlist)
        return 0

    cdef inline void offer_counts(
        self, Shortlist* shortlist, Reals both, Py_ssize_t slot, Py_ssize_t stop, double limit
    ) noexcept nogil:
        cdef Sums fraction = boolean_fraction(
            self.formula.kind, both, load(self.ones + slot), fill(shortlist.summary),
            fill(self.rows.width),
        )
        cdef Reals distances = ratio_or_zero(fraction.main, fraction.divisor)
        offer(shortlist, distances, self.ids + slot,
              mask_at_most(distances, fill(limit)) & first_lanes(stop - slot))


cdef inline double excess(
    Kind kind, double both, double row, double query, double width, double limit
) noexcept nogil:
    cdef Sums fraction = boolean_fraction(kind, fill(both), fill(row), fill(query), fill(width))
    return first_lane(fraction.main) - limit * first_lane(fraction.divisor)


cdef inline Sieve make_sieve(Kind kind, double query, double width, double limit) noexcept nogil:
    """Solve top <= limit * bottom for the shared bits. Except in Yule's, both sides are linear."""
    if kind == YULE or limit > 1:
        return Sieve(fill(0), fill(0))
    cdef double base = excess(kind, 0, 0, query, width, limit)
    cdef double per_shared = base - excess(kind, 1, 0, query, width, limit)
    cdef double per_own = excess(kind, 0, 1, query, width, limit) - base
    # per_shared is at least 1, and with 2 ** 20 features rounding stays far below 0.01 bits.
    return Sieve(fill(per_own / per_shared), fill(base / per_shared - 0.01))


cdef inline void count_both(
    const uint64_t* strip, const uint64_t* query, Py_ssize_t n_words, Reals* both
) noexcept nogil:
    """For each row of a strip, the number of bits that it shares with the query."""
    cdef Bits counts[BIT_VECTORS]
    cdef Bits rows
    cdef Py_ssize_t v, word, start = 0
    while True:
        for v in range(BIT_VECTORS):
            counts[v] = fill_bits(0)
        for word in range(start, min(start + WORDS_PER_COUNT, n_words)):
            for v in range(BIT_VECTORS):
                rows = load_bits(strip + word * BIT_STRIP + v * LANES)
                counts[v] = count_common(counts[v], rows, fill_bits(query[word]))
        for v in range(BIT_VECTORS):
            both[v] = add(both[v], total_count(counts[v])) if start else total_count(counts[v])
        start += WORDS_PER_COUNT
        if start >= n_words:
            break
