# Boolean metrics, and Hamming on 0/1 rows: a scan over packed bits.
#
#     packed[strip][word][row of the strip], BITS_PER_BYTE features to each byte of a word

cdef enum:
    BIT_VECTORS = 8 - 4 * (WORD_LANES == 16)
    BIT_STRIP = BIT_VECTORS * WORD_LANES
    BIT_BLOCK = 64 * BITS_PER_BYTE  # rows: with 256 features, half of the first-level cache
    WORDS_PER_COUNT = 31  # as many as count_common can add up

# Adding this to a small float32 rounds it to an integer, which is then added to the bits.
cdef float WHOLE_NUMBERS = 1.5 * 2.0 ** 23

cdef struct Sieve:
    # A row within the limit shares more than slope * (its own bits) - offset with the query.
    float slope, offset

cdef struct BitQuery:
    Shortlist* shortlist
    int32_t* words
    double limit  # and the sieve, as of the last review
    Sieve sieve


cdef inline void pack_bits(
    const Number* row, Py_ssize_t width, int32_t* words, Py_ssize_t n_words
) noexcept nogil:
    """Set a bit for each value that is not 0."""
    cdef uint8_t* packed = <uint8_t*>words
    cdef Py_ssize_t j, n_bytes = 4 * n_words
    cdef int bit
    memset(packed, 0, n_bytes)
    for bit in range(BITS_PER_BYTE):
        for j in range(min(n_bytes, width - bit * n_bytes)):
            packed[j] |= <uint8_t>(1 << bit) if row[bit * n_bytes + j] != 0 else 0


cdef inline int count_ones(const double* row, Py_ssize_t width) noexcept nogil:
    cdef Py_ssize_t j
    cdef int ones = 0
    for j in range(width):
        ones += row[j] != 0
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
    cdef int32_t* packed
    cdef float* ones
    cdef Py_ssize_t n_words
    cdef readonly Py_ssize_t n_strips

    def __init__(self, formula, space, rows, ids, next_copy):
        Scan.__init__(self, formula, space, rows, ids, next_copy)
        self.n_words = (self.rows.width - 1) // (4 * BITS_PER_BYTE) + 1
        self.n_strips = (self.count + BIT_STRIP - 1) // BIT_STRIP
        self.packed_buffer = Buffer(self.n_strips * BIT_STRIP * self.n_words * sizeof(int32_t))
        self.ones_buffer = Buffer(self.n_strips * BIT_STRIP * sizeof(float))
        self.packed, self.ones = <int32_t*>self.packed_buffer.data, <float*>self.ones_buffer.data
        cdef Py_ssize_t last = (self.n_strips - 1) * BIT_STRIP
        memset(self.packed + last * self.n_words, 0, BIT_STRIP * self.n_words * sizeof(int32_t))

    def pack(self, Py_ssize_t start, Py_ssize_t stop, bint must_be_binary):
        """Pack a range of strips. Return False if values must be 0 or 1, and one is not."""
        cdef Arena arena = Arena()
        cdef double* row = arena.doubles(self.rows.width)
        cdef int32_t* words = <int32_t*>arena.allocate(self.n_words * sizeof(int32_t))
        cdef bint binary = True
        cdef Py_ssize_t strip, slot, word, lane, width = self.rows.width, n_words = self.n_words
        with nogil:
            for slot in range(start * BIT_STRIP, min(stop * BIT_STRIP, self.count)):
                if self.rows.view.itemsize == 1:
                    pack_bits(<const uint8_t*>self.rows.address(self.ids[slot]), width, words,
                              n_words)
                else:
                    self.rows.read(self.ids[slot], row)
                    pack_bits(row, width, words, n_words)
                    binary &= not must_be_binary or is_binary(row, width)
                lane = slot % BIT_STRIP
                for word in range(n_words):
                    self.packed[(slot - lane) * n_words + word * BIT_STRIP + lane] = words[word]
            memset(words, (1 << BITS_PER_BYTE) - 1, n_words * sizeof(int32_t))
            for strip in range(start, stop):
                self.count_own(strip * BIT_STRIP, words)
        return binary

    cdef inline void count_own(self, Py_ssize_t strip, const int32_t* every_bit) noexcept nogil:
        cdef Words ones[BIT_VECTORS]
        cdef Py_ssize_t lane
        count_both(self.packed + strip * self.n_words, every_bit, self.n_words, ones)
        for lane in range(BIT_STRIP):
            self.ones[strip + lane] = read_word(<int32_t*>ones + lane)

    cdef open(self, Job job):
        Scan.open(self, job)
        job.engine_state = job.allocate(job.batch * self.n_words * sizeof(int32_t))

    cdef int search(self, Job job, Py_ssize_t count) except -1 nogil:
        cdef Shortlist* unpackable[MAX_BATCH]
        cdef BitQuery queries[MAX_BATCH]
        cdef BitQuery* query
        cdef Shortlist* shortlist
        cdef Py_ssize_t i, size, n_packable = 0, width = self.rows.width
        cdef Py_ssize_t first = job.share_start(self.n_strips, 0) * BIT_STRIP, start = first
        cdef Py_ssize_t stop = min(job.share_start(self.n_strips, 1) * BIT_STRIP, self.count)
        for i in range(count):
            shortlist, query = &job.shortlists[i], &queries[n_packable]
            if self.formula.kind == HAMMING and not is_binary(shortlist.query, width):
                unpackable[i - n_packable] = shortlist
                continue
            restart(shortlist, make_ruler(FINAL, 1, 0), None)
            query.shortlist, query.words = shortlist, <int32_t*>job.engine_state + i * self.n_words
            shortlist.summary = count_ones(shortlist.query, width)
            pack_bits(shortlist.query, width, query.words, self.n_words)
            self.follow_limit(query)
            n_packable += 1
        while start < stop:
            size = min(stop - start, <Py_ssize_t>BIT_BLOCK)
            for i in range(n_packable):
                self.scan_bits(job, &queries[i], start, start + size)
            job.spend(n_packable * size * (self.n_words + 2))
            start += size
        return self.scan(job, unpackable, count - n_packable, first, stop)

    cdef inline void follow_limit(self, BitQuery* query) noexcept nogil:
        query.limit = ordered_limit(query.shortlist)
        query.sieve = make_sieve(
            self.formula.kind, query.shortlist.summary, self.rows.width, query.limit
        )

    cdef inline int scan_bits(
        self, Job job, BitQuery* query, Py_ssize_t strip, Py_ssize_t stop
    ) except -1 nogil:
        cdef Words both[BIT_VECTORS]
        cdef int32_t counts[BIT_STRIP]
        cdef Py_ssize_t v, lane
        cdef uint64_t passing
        while strip < stop:
            count_both(self.packed + strip * self.n_words, query.words, self.n_words, both)
            passing = sift(query.sieve, self.ones + strip, both) & first_bits(stop - strip)
            if passing:
                for v in range(BIT_VECTORS):
                    store_words(counts + v * WORD_LANES, both[v])
                job.reserve(query.shortlist, BIT_STRIP)
                while passing:
                    lane = lowest_bit(passing) & -LANES
                    passing &= ~(<uint64_t>ALL_LANES << lane)
                    self.offer_counts(query.shortlist, load(&counts[lane]), strip + lane, stop,
                                      query.limit)
                if query.shortlist.count >= query.shortlist.review_at:
                    self.review(job, query.shortlist)
                    self.follow_limit(query)
            strip += BIT_STRIP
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
        return Sieve(0, 1)
    cdef double base = excess(kind, 0, 0, query, width, limit)
    cdef double per_shared = base - excess(kind, 1, 0, query, width, limit)
    cdef double per_own = excess(kind, 0, 1, query, width, limit) - base
    # per_shared is at least 1, so the line stays within a few widths, and rounds by less than this.
    cdef double margin = 0.51 + width * 2.0 ** -19
    return Sieve(per_own / per_shared, margin - base / per_shared)


cdef inline uint64_t sift(Sieve sieve, const float* ones, const Words* both) noexcept nogil:
    """The mask of a strip's rows that pass."""
    cdef Singles lead, magic = fill_singles(WHOLE_NUMBERS)
    cdef Words leads[BIT_VECTORS]
    cdef Words best
    cdef uint64_t mask = 0
    cdef int v
    for v in range(BIT_VECTORS):
        lead = multiply_f32(load_singles(ones + v * WORD_LANES), fill_singles(sieve.slope))
        lead = add_f32(subtract_f32(fill_singles(sieve.offset), lead), magic)
        leads[v] = add32(both[v], as_words(lead))
        best = max32(best, leads[v]) if v else leads[v]
    if mask_greater(best, as_words(magic)):
        for v in range(BIT_VECTORS):
            mask |= <uint64_t>mask_greater(leads[v], as_words(magic)) << v * WORD_LANES
    return mask


cdef inline void count_both(
    const int32_t* strip, const int32_t* query, Py_ssize_t n_words, Words* both
) noexcept nogil:
    """For each row of a strip, the number of bits that it shares with the query."""
    cdef Words counts[BIT_VECTORS]
    cdef Words rows
    cdef Py_ssize_t v, word, stop, start = 0
    while True:
        for v in range(BIT_VECTORS):
            counts[v] = opaque(fill_words(0))
        word, stop = start, min(start + WORDS_PER_COUNT, n_words)
        while True:
            for v in range(BIT_VECTORS):
                rows = load_words(strip + word * BIT_STRIP + v * WORD_LANES)
                counts[v] = opaque(count_common(counts[v], rows, fill_words(query[word])))
            word += 1
            if word == stop:
                break
        for v in range(BIT_VECTORS):
            counts[v] = total_count(opaque(counts[v]))
            both[v] = add32(both[v], counts[v]) if start else counts[v]
        if stop == n_words:
            return
        start = stop
