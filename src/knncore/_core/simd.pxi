# The primitives of simd.h, and the few operations that are built from them.

cdef extern from "simd.h" nogil:
    ctypedef struct Reals:  # LANES float64 values
        pass
    ctypedef struct Words:  # WORD_LANES int32 values, each also two int16 or four int8
        pass
    ctypedef struct Singles:  # WORD_LANES float32 values
        pass

    enum:
        LANES
        WORD_LANES
        TILE_QUERIES  # the screen's register tile is TILE_QUERIES x TILE_VECTORS
        TILE_VECTORS
        DOT8_BITS  # of the sums of dot8: 32, 16 (see laps.pxi), or 0 if there is no dot8
        BITS_PER_BYTE  # the low bits of each byte that count_common takes
        DOT8_OFFSET  # what dot8 needs added to the bytes of its rows
        MATRIX_SIDE  # the queries, and the rows, of the matrix unit; 0 if there is none

    Reals load_f64(const double* source)
    Reals load_f32(const float* source)
    Reals load_i32(const int32_t* source)
    Reals load_u8(const uint8_t* source)
    void store_f64(double* target, Reals a)
    void store_f32(float* target, Reals a)
    void store_i32(int32_t* target, Reals a)  # rounds to nearest
    Reals fill(double value)
    double first_lane(Reals a)
    Reals add(Reals a, Reals b)
    Reals subtract(Reals a, Reals b)
    Reals multiply(Reals a, Reals b)
    Reals add_product(Reals a, Reals b, Reals c)  # a + b * c, fused or not: never for a distance
    Reals divide(Reals a, Reals b)
    Reals minimum(Reals a, Reals b)  # b where a is NaN
    Reals maximum(Reals a, Reals b)  # likewise
    Reals square_root(Reals a)
    Reals absolute(Reals a)
    Reals if_less(Reals a, Reals b, Reals value)  # value where a < b, else 0
    Reals count_if_less(Reals a, Reals b, Reals count)  # adds 1 where a < b, from 2^52 up
    Reals even_blocks(Reals a, Reals b, int size)  # a0 b0 a2 b2 ..., in blocks of size lanes
    Reals odd_blocks(Reals a, Reals b, int size)  # a1 b1 a3 b3 ...
    Reals compress(Reals a, unsigned mask)  # the masked lanes first, in order
    unsigned mask_at_most(Reals a, Reals b)  # bit i is a[i] <= b[i]
    int count_lanes(unsigned mask)

    Words load_words(const int32_t* source)
    void store_words(int32_t* target, Words a)
    Words fill_words(int32_t value)
    Words opaque(Words a)  # a, hidden from an optimiser that would keep it in two types at once
    Words add32(Words a, Words b)
    Words count_if_less32(Words a, Words b, Words count)  # adds 1 where a < b
    Words and_words(Words a, Words b)
    Words min32(Words a, Words b)
    Words max32(Words a, Words b)
    unsigned mask_greater(Words a, Words b)
    Words dot16(Words sums, Words rows, Words query)  # query holds one word in every lane
    Words dot8(Words sums, Words rows, Words query)
    Words add_halves(Words sums, Words a)
    Words min16(Words a, Words b)
    Words max16(Words a, Words b)
    Words gap16(Words a, Words b)  # |a - b|
    Words negated_max_half(Words a)  # -max(low, high), for halves that are not negative

    # The matrix unit holds the sums of dot8 for every query and row. They start at 0.
    void open_matrix()
    void dot8_matrix(const int32_t* rows, int64_t pitch, const int32_t* queries)  # of 16 words
    void drain_matrix(int32_t* sums, int64_t pitch)  # to sums[query * pitch + row], leaving 0
    void close_matrix()

    Singles as_singles(Words a)  # the same bits
    Words as_words(Singles a)
    Singles add_f32(Singles a, Singles b)
    Singles subtract_f32(Singles a, Singles b)
    Singles multiply_f32(Singles a, Singles b)
    Singles minimum_f32(Singles a, Singles b)
    Singles maximum_f32(Singles a, Singles b)
    Singles add_square_f32(Singles a, Singles b)  # a + b * b, fused or not
    Singles root_f32(Singles a)

    Words count_common(Words counts, Words a, Words b)  # adds popcount(a & b), up to 31 times over
    Words total_count(Words counts)

    int32_t read_word(const void* source)
    int lowest_bit(uint64_t mask)
    void prefetch(const void* address)
    void prefetch_far(const void* address)  # into the second-level cache

cdef enum:
    ALL_LANES = (1 << LANES) - 1
    LANE_BITS = (LANES > 1) + (LANES > 2) + (LANES > 4)
    CACHE_LINE = 64

ctypedef fused Number:
    uint8_t
    int32_t
    float
    double

ctypedef fused Real:
    float
    double


cdef inline Reals load(const Number* source) noexcept nogil:
    if Number is double:
        return load_f64(source)
    elif Number is float:
        return load_f32(source)
    elif Number is int32_t:
        return load_i32(source)
    else:
        return load_u8(source)


cdef inline void store(Number* target, Reals a) noexcept nogil:
    if Number is double:
        store_f64(target, a)
    elif Number is float:
        store_f32(target, a)
    elif Number is int32_t:
        store_i32(target, a)


cdef inline Reals gather(const Number* values, const int32_t* places) noexcept nogil:
    cdef Number lanes[LANES]
    cdef int lane
    for lane in range(LANES):
        lanes[lane] = values[places[lane]]
    return load(&lanes[0])


cdef inline Py_ssize_t round_up(Py_ssize_t count, Py_ssize_t multiple) noexcept nogil:
    return (count + multiple - 1) // multiple * multiple


cdef inline uint64_t first_bits(Py_ssize_t count) noexcept nogil:
    return (1ULL << count) - 1 if count < 64 else ~0ULL


cdef inline unsigned first_lanes(Py_ssize_t count) noexcept nogil:
    """The mask of the first count lanes, or of all."""
    return (1u << max(min(count, <Py_ssize_t>LANES), 0)) - 1


cdef inline double sum_of_lanes(Reals a) noexcept nogil:
    cdef int bit
    for bit in range(LANE_BITS):
        a = add(even_blocks(a, a, 1 << bit), odd_blocks(a, a, 1 << bit))
    return first_lane(a)


cdef inline double min_of_lanes(Reals a) noexcept nogil:
    cdef int bit
    for bit in range(LANE_BITS):
        a = minimum(even_blocks(a, a, 1 << bit), odd_blocks(a, a, 1 << bit))
    return first_lane(a)


cdef inline double max_of_lanes(Reals a) noexcept nogil:
    cdef int bit
    for bit in range(LANE_BITS):
        a = maximum(even_blocks(a, a, 1 << bit), odd_blocks(a, a, 1 << bit))
    return first_lane(a)


cdef inline void trade_blocks(Reals* square, int size) noexcept nogil:
    cdef Reals a, b
    cdef int pair, i
    for pair in range(LANES // 2 * (size < LANES)):
        i = pair + (pair & -size)
        a, b = square[i], square[i + size]
        square[i], square[i + size] = even_blocks(a, b, size), odd_blocks(a, b, size)


cdef inline void transpose(Reals* square) noexcept nogil:
    """As a loop, which GCC does not unroll, these steps would send the square through memory."""
    trade_blocks(square, 1)
    trade_blocks(square, 2)
    trade_blocks(square, 4)
