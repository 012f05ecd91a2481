# Boolean metrics, and Hamming on 0/1 rows: a scan over packed bits.
#
#     packed[strip][word][row of the strip], BITS_PER_BYTE features to each byte of a word

cdef enum:
    BIT_VECTORS = 4
    BIT_STRIP = BIT_VECTORS * WORD_LANES
    BIT_BLOCK = 512
    WORDS_PER_COUNT = 31  # as many as count_common can add up

# Adding this to a small float32 rounds it to an integer, which is then added to the bits.
cdef float WHOLE_NUMBERS = 1.5 * 2.0 ** 23

cdef struct Sieve:
    # A row within the limit shares more than slope * (its own bits) + offset with the query.
    Singles slope, offset


cdef inline Py_ssize_t pack_bits(
    const Number* row, Py_ssize_t width, int32_t* words, Py_ssize_t n_words
) noexcept nogil:
    """Set a bit for each value that is not 0, and return their number."""
    cdef uint8_t* packed = <uint8_t*>words
    cdef Py_ssize_t j, n_bytes = 4 * n_words
    cdef int bit, ones = 0
    memset(packed, 0, n_bytes)
    for bit in range(BITS_PER_BYTE):
        for j in range(min(n_bytes, width - bit * n_bytes)):
            packed[j] |= <uint8_t>(1 << bit) if row[bit * n_bytes + j] != 0 else 0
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
        memset(self.ones + last, 0, BIT_STRIP * sizeof(float))

    def pack(self, Py_ssize_t start, Py_ssize_t stop, bint must_be_binary):
        """Pack a range of strips. Return False if values must be 0 or 1, and one is not."""
        cdef Arena arena = Arena()
        cdef double* row = arena.doubles(self.rows.width)
        cdef int32_t* words = <int32_t*>arena.allocate(self.n_words * sizeof(int32_t))
        cdef bint binary = True
        cdef Py_ssize_t slot, word, lane, width = self.rows.width, n_words = self.n_words
        with nogil:
            for slot in range(start * BIT_STRIP, min(stop * BIT_STRIP, self.count)):
                if self.rows.view.itemsize == 1:
                    self.ones[slot] = pack_bits(<const uint8_t*>self.rows.address(self.ids[slot]),
                                                width, words, n_words)
                else:
                    self.rows.read(self.ids[slot], row)
                    self.ones[slot] = pack_bits(row, width, words, n_words)
                    binary &= not must_be_binary or is_binary(row, width)
                lane = slot % BIT_STRIP
                for word in range(n_words):
                    self.packed[(slot - lane) * n_words + word * BIT_STRIP + lane] = words[word]
        return binary

    cdef open(self, Job job):
        Scan.open(self, job)
        job.engine_state = job.allocate(job.batch * self.n_words * sizeof(int32_t))

    cdef int search(self, Job job, Py_ssize_t count) except -1 nogil:
        cdef Shortlist* unpackable[MAX_BATCH]
        cdef Shortlist* packable[MAX_BATCH]
        cdef int32_t* words = <int32_t*>job.engine_state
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
                shortlist.query, width, words + n_packable * self.n_words, self.n_words
            )
            packable[n_packable] = shortlist
            n_packable += 1
        while start < stop:
            size = min(stop - start, <Py_ssize_t>BIT_BLOCK)
            for i in range(n_packable):
                self.scan_bits(job, packable[i], words + i * self.n_words, start, size)
            job.spend(n_packable * size * (self.n_words + 2))
            start += size
        return self.scan(job, unpackable, count - n_packable, first, stop)

    cdef int scan_bits(
        self, Job job, Shortlist* shortlist, const int32_t* query, Py_ssize_t start,
        Py_ssize_t size,
    ) except -1 nogil:
        cdef Words both[BIT_VECTORS]
        cdef int32_t counts[BIT_STRIP]
        cdef double limit = ordered_limit(shortlist)
        cdef Sieve sieve = make_sieve(self.formula.kind, shortlist.summary, self.rows.width, limit)
        cdef Py_ssize_t v, strip = start, stop = start + size, n_words = self.n_words
        cdef const int32_t* packed = self.packed
        cdef const float* ones = self.ones
        job.reserve(shortlist, size + BIT_STRIP)
        while strip < stop:
            count_both(packed + strip * n_words, query, n_words, both)
            if any_passes(sieve, ones + strip, both):
                for v in range(BIT_VECTORS):
                    store_words(counts + v * WORD_LANES, both[v])
                for v in range((min(stop - strip, <Py_ssize_t>BIT_STRIP) + LANES - 1) // LANES):
                    self.offer_counts(shortlist, load(&counts[v * LANES]), strip + v * LANES, stop,
                                      limit)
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
        return Sieve(fill_singles(0), fill_singles(-1))
    cdef double base = excess(kind, 0, 0, query, width, limit)
    cdef double per_shared = base - excess(kind, 1, 0, query, width, limit)
    cdef double per_own = excess(kind, 0, 1, query, width, limit) - base
    # per_shared is at least 1, so the line stays within a few widths, and rounds by less than this.
    cdef double margin = 0.51 + width * 2.0 ** -19
    return Sieve(fill_singles(per_own / per_shared), fill_singles(base / per_shared - margin))


cdef inline bint any_passes(Sieve sieve, const float* ones, const Words* both) noexcept nogil:
    cdef Singles needed, magic = fill_singles(WHOLE_NUMBERS)
    cdef unsigned passing = 0
    cdef int v
    for v in range(BIT_VECTORS):
        needed = multiply_f32(load_singles(ones + v * WORD_LANES), sieve.slope)
        needed = add_f32(add_f32(needed, sieve.offset), magic)
        passing |= mask_greater(add32(both[v], as_words(magic)), as_words(needed))
    return passing != 0


cdef inline void count_both(
    const int32_t* strip, const int32_t* query, Py_ssize_t n_words, Words* both
) noexcept nogil:
    """For each row of a strip, the number of bits that it shares with the query."""
    cdef Words counts[BIT_VECTORS]
    cdef Words rows
    cdef Py_ssize_t v, word, start = 0
    for v in range(BIT_VECTORS):
        both[v] = fill_words(0)
    while start < n_words:
        for v in range(BIT_VECTORS):
            counts[v] = fill_words(0)
        for word in range(start, min(start + WORDS_PER_COUNT, n_words)):
            for v in range(BIT_VECTORS):
                rows = load_words(strip + word * BIT_STRIP + v * WORD_LANES)
                counts[v] = opaque(count_common(counts[v], rows, fill_words(query[word])))
        for v in range(BIT_VECTORS):
            both[v] = add32(both[v], total_count(counts[v]))
        start += WORDS_PER_COUNT
