/* The only intrinsics in knncore: a few vector primitives for each instruction set.
 * simd.pxi says what each one does. The compiler's target flags pick the section. */
#ifndef KNNCORE_SIMD_H
#define KNNCORE_SIMD_H
#include <math.h>
#include <stdint.h>
#include <string.h>

#define FN static inline
#define BINARY(type, name, body) FN type name(type a, type b) { return body; }
#define TERNARY(type, name, body) FN type name(type a, type b, type c) { return body; }
#define ZIP(name, body) FN Reals name(Reals a, Reals b, int size) { return body; }

FN int32_t read_word(const void *p) { int32_t word; memcpy(&word, p, 4); return word; }

#if defined(_MSC_VER)
#include <intrin.h>
FN int lowest_bit(uint64_t mask) { unsigned long bit; _BitScanForward64(&bit, mask); return (int)bit; }
#define prefetch(p) ((void)(p))
#define prefetch_far prefetch
#else
#define lowest_bit __builtin_ctzll
/* Without the empty statement GCC deletes calls to a function that only prefetches. */
FN void prefetch(const void *p) { __builtin_prefetch(p); __asm__ volatile(""); }
FN void prefetch_far(const void *p) { __builtin_prefetch(p, 0, 2); __asm__ volatile(""); }
#endif

#if (defined(__x86_64__) || defined(_M_X64)) && !defined(KNNCORE_PORTABLE)
#include <immintrin.h>
#if defined(__GNUC__) && defined(__AVX2__) /* Left to itself GCC copies every sum in a loop. */
#define ADD_TO_A(add, size, x) __extension__({ __asm__(add " {%1, %0, %0|%0, %0, %1}" : "+v"(a) : "v"(x)); a; })
#define SUB_FROM_A(x) ADD_TO_A("vpsubd", epi32, x)
#else
#define SUB_FROM_A(x) OP(sub_epi32)(a, x)
#define ADD_TO_A(add, size, x) OP(add_##size)(a, x)
#endif

#if defined(__AVX512BW__) /* -------------------------------------------------------- AVX-512 */
#define OP(name) _mm512_##name
#define WHOLE(name) _mm512_##name##_si512
typedef __m512d Reals;
typedef __m512 Singles;
typedef __m512i Words;
enum { LANES = 8, WORD_LANES = 16, TILE_QUERIES = 6, TILE_VECTORS = 4, DOT8_OFFSET = 128 };
#define load_f32(p) OP(cvtps_pd)(_mm256_loadu_ps(p))
#define load_i32(p) OP(cvtepi32_pd)(_mm256_loadu_si256((const __m256i *)(p)))
#define load_u8(p) OP(cvtepi32_pd)(_mm256_cvtepu8_epi32(_mm_loadl_epi64((const __m128i *)(p))))
#define store_f32(p, a) _mm256_storeu_ps(p, OP(cvtpd_ps)(a))
#define store_i32(p, a) _mm256_storeu_si256((__m256i *)(p), OP(cvtpd_epi32)(a))
#define first_lane _mm512_cvtsd_f64
#define mask_at_most(a, b) ((unsigned)OP(cmp_pd_mask)(a, b, _CMP_LE_OQ))
#define mask_greater(a, b) ((unsigned)OP(cmpgt_epi32_mask)(a, b))
#define compress(a, mask) OP(maskz_compress_pd)((__mmask8)(mask), a)
#define count_if_less(a, b, n) OP(mask_add_pd)(n, OP(cmp_pd_mask)(a, b, _CMP_LT_OQ), n, fill(1))
#define count_if_less32(a, b, n) OP(mask_add_epi32)(n, OP(cmpgt_epi32_mask)(b, a), n, fill_words(1))
#define count_lanes _mm_popcnt_u32
#if defined(__AVX512VNNI__) || defined(_MSC_VER) /* whose one AVX-512 build is for VNNI */
enum { DOT8_BITS = 32 };
#define dot16 _mm512_dpwssd_epi32
#define dot8 _mm512_dpbusd_epi32
#endif
#define LANE_TABLE(a) OP(broadcast_i32x4)(a)
#define as_singles _mm512_castsi512_ps
TERNARY(Reals, if_less, OP(maskz_mov_pd)(OP(cmp_pd_mask)(a, b, _CMP_LT_OQ), c))
FN Reals wide_blocks(Reals a, Reals b, int size, int first) {
    Words even = size == 2 ? OP(set_epi64)(13, 12, 5, 4, 9, 8, 1, 0) : OP(set_epi64)(11, 10, 9, 8, 3, 2, 1, 0);
    return OP(permutex2var_pd)(a, OP(add_epi64)(even, OP(set1_epi64)(first)), b);
}
ZIP(even_blocks, size == 1 ? OP(unpacklo_pd)(a, b) : wide_blocks(a, b, size, 0))
ZIP(odd_blocks, size == 1 ? OP(unpackhi_pd)(a, b) : wide_blocks(a, b, size, size))
#if defined(__AMX_INT8__) /* Registers 0 to 3 hold a matrix's quarters. They exist from open to close. */
#define MATRIX_SIDE 32
#define FENCE __asm__ volatile("" ::: "memory") /* GCC's macros don't say that they touch memory. */
FN void open_matrix(void) {
    static const uint8_t shapes[64] = {1, [16] = 64, 0, 64, 0, 64, 0, 64, 0, 64, 0, 64, 0, 64, 0, 64, 0,
                                       [48] = 16, 16, 16, 16, 16, 16, 16, 16};
    _tile_loadconfig(shapes);
}
#define close_matrix _tile_release
FN void dot8_matrix(const int32_t *rows, int64_t pitch, const int32_t *queries) {
    FENCE;
    _tile_loadd(4, queries, 64); _tile_stream_loadd(6, rows, 4 * pitch); _tile_dpbsud(0, 4, 6);
    _tile_stream_loadd(7, rows + 16, 4 * pitch); _tile_dpbsud(1, 4, 7);
    _tile_loadd(5, queries + 256, 64); _tile_dpbsud(2, 5, 6); _tile_dpbsud(3, 5, 7);
}
FN void drain_matrix(int32_t *sums, int64_t pitch) {
    _tile_stored(0, sums, 4 * pitch); _tile_stored(1, sums + 16, 4 * pitch);
    _tile_stored(2, sums + 16 * pitch, 4 * pitch); _tile_stored(3, sums + 16 * pitch + 16, 4 * pitch);
    _tile_zero(0); _tile_zero(1); _tile_zero(2); _tile_zero(3);
    FENCE;
}
#endif

#elif defined(__AVX2__) /* ------------------------------------------------------------ AVX2 */
#define OP(name) _mm256_##name
#define WHOLE(name) _mm256_##name##_si256
typedef __m256d Reals;
typedef __m256 Singles;
typedef __m256i Words;
enum { LANES = 4, WORD_LANES = 8, TILE_QUERIES = 5, TILE_VECTORS = 2, DOT8_OFFSET = 128 };
#define load_f32(p) OP(cvtps_pd)(_mm_loadu_ps(p))
#define load_i32(p) OP(cvtepi32_pd)(_mm_loadu_si128((const __m128i *)(p)))
#define load_u8(p) OP(cvtepi32_pd)(_mm_cvtepu8_epi32(_mm_cvtsi32_si128(read_word(p))))
#define store_f32(p, a) _mm_storeu_ps(p, OP(cvtpd_ps)(a))
#define store_i32(p, a) _mm_storeu_si128((__m128i *)(p), OP(cvtpd_epi32)(a))
#define first_lane _mm256_cvtsd_f64
#define mask_at_most(a, b) ((unsigned)OP(movemask_pd)(OP(cmp_pd)(a, b, _CMP_LE_OQ)))
#define mask_greater(a, b) ((unsigned)OP(movemask_ps)(OP(castsi256_ps)(OP(cmpgt_epi32)(a, b))))
#define count_lanes _mm_popcnt_u32
#define count_if_less(a, b, n) OP(castsi256_pd)(OP(sub_epi64)(OP(castpd_si256)(n), OP(castpd_si256)(OP(cmp_pd)(a, b, _CMP_LT_OQ))))
#define LANE_TABLE(a) OP(broadcastsi128_si256)(a)
#define as_singles _mm256_castsi256_ps
TERNARY(Reals, if_less, OP(and_pd)(OP(cmp_pd)(a, b, _CMP_LT_OQ), c))
ZIP(even_blocks, size == 1 ? OP(unpacklo_pd)(a, b) : OP(permute2f128_pd)(a, b, 0x20))
ZIP(odd_blocks, size == 1 ? OP(unpackhi_pd)(a, b) : OP(permute2f128_pd)(a, b, 0x31))
FN Reals compress(Reals a, unsigned mask) { /* A hex digit for each half of each masked lane. */
    static const uint32_t orders[] = {0, 0x10, 0x32, 0x3210, 0x54, 0x5410, 0x5432, 0x543210, 0x76, 0x7610,
                                      0x7632, 0x763210, 0x7654, 0x765410, 0x765432, 0x76543210};
    Words order = OP(srlv_epi32)(OP(set1_epi32)((int)orders[mask]), OP(set_epi32)(28, 24, 20, 16, 12, 8, 4, 0));
    return OP(castsi256_pd)(OP(permutevar8x32_epi32)(OP(castpd_si256)(a), order));
}

#else /* ------------------------------------------------------------------------------ SSE2 */
#define OP(name) _mm_##name
#define WHOLE(name) _mm_##name##_si128
typedef __m128d Reals;
typedef __m128 Singles;
typedef __m128i Words;
enum { LANES = 2, WORD_LANES = 4, TILE_QUERIES = 3, TILE_VECTORS = 4, DOT8_BITS = 0, DOT8_OFFSET = 0 };
#define load_f32(p) OP(cvtps_pd)(OP(castsi128_ps)(OP(loadl_epi64)((const Words *)(p))))
#define load_i32(p) OP(cvtepi32_pd)(OP(loadl_epi64)((const Words *)(p)))
#define load_u8(p) OP(set_pd)((p)[1], (p)[0])
#define store_f32(p, a) OP(storel_epi64)((Words *)(p), OP(castps_si128)(OP(cvtpd_ps)(a)))
#define store_i32(p, a) OP(storel_epi64)((Words *)(p), OP(cvtpd_epi32)(a))
#define first_lane _mm_cvtsd_f64
#define mask_at_most(a, b) ((unsigned)OP(movemask_pd)(OP(cmple_pd)(a, b)))
#define mask_greater(a, b) ((unsigned)OP(movemask_ps)(OP(castsi128_ps)(OP(cmpgt_epi32)(a, b))))
#define even_blocks(a, b, size) OP(unpacklo_pd)(a, b)
#define odd_blocks(a, b, size) OP(unpackhi_pd)(a, b)
#define as_singles _mm_castsi128_ps
FN int count_lanes(unsigned mask) { return (int)(mask - (mask >> 1)); }
TERNARY(Reals, if_less, OP(and_pd)(OP(cmplt_pd)(a, b), c))
FN Reals compress(Reals a, unsigned mask) {
    Reals keep = OP(castsi128_pd)(OP(set1_epi32)(-(int)(mask & 1)));
    return OP(or_pd)(OP(and_pd)(keep, a), OP(andnot_pd)(keep, odd_blocks(a, a, 1)));
}
BINARY(Words, max32, WHOLE(xor)(b, WHOLE(and)(OP(cmpgt_epi32)(a, b), WHOLE(xor)(a, b))))
BINARY(Words, min32, WHOLE(xor)(a, WHOLE(and)(OP(cmpgt_epi32)(a, b), WHOLE(xor)(a, b))))
BINARY(Words, gap16, OP(max_epi16)(OP(sub_epi16)(a, b), OP(sub_epi16)(b, a)))
FN Words count_in_bytes(Words a) {
    Words pairs = OP(set1_epi8)(0x33);
    a = OP(sub_epi8)(a, WHOLE(and)(OP(srli_epi16)(a, 1), OP(set1_epi8)(0x55)));
    a = OP(add_epi8)(WHOLE(and)(a, pairs), WHOLE(and)(OP(srli_epi16)(a, 2), pairs));
    return WHOLE(and)(OP(add_epi8)(a, OP(srli_epi16)(a, 4)), OP(set1_epi8)(0x0f));
}
#endif /* -------------------------------------------------------------------- every x86-64 */

#define load_f64 OP(loadu_pd)
#define store_f64 OP(storeu_pd)
#define fill OP(set1_pd)
#define add OP(add_pd)
#define subtract OP(sub_pd)
#define multiply OP(mul_pd)
#define divide OP(div_pd)
#define minimum OP(min_pd)
#define maximum OP(max_pd)
#define square_root OP(sqrt_pd)
#define absolute(a) OP(andnot_pd)(fill(-0.0), a)
#define load_words(p) WHOLE(loadu)((const Words *)(p))
#define store_words(p, a) WHOLE(storeu)((Words *)(p), a)
#define fill_words OP(set1_epi32)
#define add32 OP(add_epi32)
#ifndef count_if_less32
FN Words count_if_less32(Words x, Words y, Words a) { return SUB_FROM_A(OP(cmpgt_epi32)(y, x)); }
#endif
#define and_words WHOLE(and)
#define as_words WHOLE(castps)
#define add_f32 OP(add_ps)
#define subtract_f32 OP(sub_ps)
#define multiply_f32 OP(mul_ps)
#define minimum_f32 OP(min_ps)
#define maximum_f32 OP(max_ps)
#define root_f32 OP(sqrt_ps)
#define min16 OP(min_epi16)
#define max16 OP(max_epi16)
FN Words negated_max_half(Words a) {
    return OP(sub_epi32)(fill_words(0), OP(srli_epi32)(max16(a, OP(slli_epi32)(a, 16)), 16));
}
#if defined(__AVX2__) && !defined(dot8)
enum { DOT8_BITS = 16 };
TERNARY(Words, dot8, ADD_TO_A("vpaddw", epi16, OP(maddubs_epi16)(b, c)))
#define dot8 dot8
#endif
#ifndef dot16
TERNARY(Words, dot16, ADD_TO_A("vpaddd", epi32, OP(madd_epi16)(b, c)))
#define add_halves(a, b) add32(a, OP(madd_epi16)(b, OP(set1_epi16)(1)))
#endif
#if defined(__AVX2__)
#define add_product(a, b, c) OP(fmadd_pd)(b, c, a)
#define add_square_f32(a, b) OP(fmadd_ps)(b, b, a)
#define min32 OP(min_epi32)
#define max32 OP(max_epi32)
BINARY(Words, gap16, OP(abs_epi16)(OP(sub_epi16)(a, b)))
#define count_in_bytes(a) OP(shuffle_epi8)(LANE_TABLE(_mm_set_epi8(4, 3, 3, 2, 3, 2, 2, 1, 3, 2, 2, 1, 2, 1, 1, 0)), a)
#endif
#if defined(__AVX512VPOPCNTDQ__)
enum { BITS_PER_BYTE = 8 };
TERNARY(Words, count_common, add32(a, OP(popcnt_epi32)(and_words(b, c))))
#define total_count(a) (a)
#else
enum { BITS_PER_BYTE = WORD_LANES < 8 ? 8 : 4 }; /* A shuffle counts only half of a byte. */
TERNARY(Words, count_common, ADD_TO_A("vpaddb", epi8, count_in_bytes(and_words(b, c))))
FN Words total_count(Words a) {
#if defined(__AVX2__)
    Words pairs = OP(maddubs_epi16)(a, OP(set1_epi8)(1));
#else
    Words pairs = OP(add_epi16)(and_words(a, OP(set1_epi16)(0xff)), OP(srli_epi16)(a, 8));
#endif
    return OP(madd_epi16)(pairs, OP(set1_epi16)(1));
}
#endif

#elif (defined(__aarch64__) || defined(_M_ARM64)) && !defined(KNNCORE_PORTABLE) /* ------ NEON */
#include <arm_neon.h>
typedef float64x2_t Reals;
typedef float32x4_t Singles;
typedef int32x4_t Words;
enum { LANES = 2, WORD_LANES = 4, TILE_QUERIES = 5, TILE_VECTORS = 4, DOT8_OFFSET = 0, BITS_PER_BYTE = 8 };
#define BYTES vreinterpretq_u8_s32
#define HALVES vreinterpretq_s16_s32
#define load_f64 vld1q_f64
#define load_f32(p) vcvt_f64_f32(vld1_f32(p))
#define load_i32(p) vcvtq_f64_s64(vmovl_s32(vld1_s32(p)))
#define load_u8(p) vsetq_lane_f64((p)[1], vdupq_n_f64((p)[0]), 1)
#define store_f64 vst1q_f64
#define store_f32(p, a) vst1_f32(p, vcvt_f32_f64(a))
#define store_i32(p, a) vst1_s32(p, vmovn_s64(vcvtnq_s64_f64(a)))
#define fill vdupq_n_f64
#define first_lane(a) vgetq_lane_f64(a, 0)
#define add vaddq_f64
#define subtract vsubq_f64
#define multiply vmulq_f64
#define divide vdivq_f64
#define minimum vminnmq_f64
#define maximum vmaxnmq_f64
#define square_root vsqrtq_f64
#define absolute vabsq_f64
#define even_blocks(a, b, size) vzip1q_f64(a, b)
#define odd_blocks(a, b, size) vzip2q_f64(a, b)
#define load_words vld1q_s32
#define store_words vst1q_s32
#define fill_words vdupq_n_s32
#define add32 vaddq_s32
#define add_halves(a, b) vpadalq_s16(a, HALVES(b))
#define count_if_less32(a, b, n) vsubq_s32(n, vreinterpretq_s32_u32(vcltq_s32(a, b)))
#define and_words vandq_s32
#define min32 vminq_s32
#define max32 vmaxq_s32
#define as_singles vreinterpretq_f32_s32
#define as_words vreinterpretq_s32_f32
#define add_f32 vaddq_f32
#define subtract_f32 vsubq_f32
#define multiply_f32 vmulq_f32
#define minimum_f32 vminq_f32
#define maximum_f32 vmaxq_f32
#define root_f32 vsqrtq_f32
#define add_product vfmaq_f64
#define add_square_f32(a, b) vfmaq_f32(a, b, b)
#define total_count(a) vreinterpretq_s32_u32(vpaddlq_u16(vpaddlq_u8(BYTES(a))))
FN int count_lanes(unsigned mask) { return (int)(mask - (mask >> 1)); }
FN unsigned mask_at_most(Reals a, Reals b) {
    static const uint64_t bit[2] = {1, 2};
    return (unsigned)vaddvq_u64(vandq_u64(vcleq_f64(a, b), vld1q_u64(bit)));
}
FN unsigned mask_greater(Words a, Words b) {
    static const uint32_t bit[4] = {1, 2, 4, 8};
    return vaddvq_u32(vandq_u32(vcgtq_s32(a, b), vld1q_u32(bit)));
}
FN Reals compress(Reals a, unsigned mask) { return vbslq_f64(vdupq_n_u64(0 - (uint64_t)(mask & 1)), a, odd_blocks(a, a, 1)); }
TERNARY(Reals, if_less, vbslq_f64(vcltq_f64(a, b), c, fill(0)))
BINARY(Words, min16, vreinterpretq_s32_s16(vminq_s16(HALVES(a), HALVES(b))))
BINARY(Words, max16, vreinterpretq_s32_s16(vmaxq_s16(HALVES(a), HALVES(b))))
BINARY(Words, gap16, vreinterpretq_s32_s16(vabdq_s16(HALVES(a), HALVES(b))))
TERNARY(Words, count_common, vreinterpretq_s32_u8(vaddq_u8(BYTES(a), vcntq_u8(BYTES(and_words(b, c))))))
FN Words negated_max_half(Words a) { return vnegq_s32(vshrq_n_s32(max16(a, vshlq_n_s32(a, 16)), 16)); }
FN Words dot16(Words a, Words b, Words c) { /* The compiler unzips b once for a tile's queries. */
    int16x8_t rows = vcombine_s16(vmovn_s32(b), vshrn_n_s32(b, 16));
    return vmlal_high_laneq_s16(vmlal_laneq_s16(a, vget_low_s16(rows), HALVES(c), 0), rows, HALVES(c), 1);
}
#if defined(__ARM_FEATURE_DOTPROD)
enum { DOT8_BITS = 32 };
#define dot8(a, b, c) vdotq_s32(a, vreinterpretq_s8_s32(b), vreinterpretq_s8_s32(c))
#else
enum { DOT8_BITS = 0 };
#endif

#else /* -------------------------------------------------------------- any other 64-bit CPU */
typedef double Reals;
typedef float Singles;
typedef int32_t Words;
enum { LANES = 1, WORD_LANES = 1, TILE_QUERIES = 4, TILE_VECTORS = 4, DOT8_BITS = 0, DOT8_OFFSET = 0, BITS_PER_BYTE = 8 };
#define LOW(a) ((int16_t)(a))
#define HIGH(a) ((int16_t)((a) >> 16))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define GAP(a, b) ((a) > (b) ? (a) - (b) : (b) - (a))
#define HALFWISE(op) (Words)((uint16_t)op(LOW(a), LOW(b)) | (uint32_t)op(HIGH(a), HIGH(b)) << 16)
#define load_f64(p) (*(p))
#define load_f32 load_f64
#define load_i32 load_f64
#define load_u8 load_f64
#define load_words read_word
#define store_f64(p, a) (*(p) = (a))
#define store_f32(p, a) (*(p) = (float)(a))
#define store_i32(p, a) (*(p) = (int32_t)rint(a))
#define fill(a) ((Reals)(a))
#define first_lane fill
#define total_count(a) (a)
#define fill_words(a) (a)
#define count_lanes(mask) ((int)(mask))
#define compress(a, mask) (a)
#define even_blocks(a, b, size) (a)
#define odd_blocks(a, b, size) (b)
#define square_root sqrt
#define absolute fabs
#define mask_at_most(a, b) ((unsigned)((a) <= (b)))
#define mask_greater(a, b) ((unsigned)((a) > (b)))
BINARY(Reals, add, a + b)
BINARY(Reals, subtract, a - b)
BINARY(Reals, multiply, a * b)
BINARY(Reals, divide, a / b)
BINARY(Reals, minimum, MIN(a, b))
BINARY(Reals, maximum, MAX(a, b))
TERNARY(Reals, if_less, a < b ? c : 0)
FN void store_words(void *p, Words a) { memcpy(p, &a, 4); }
FN Singles as_singles(Words a) { Singles single; memcpy(&single, &a, 4); return single; }
FN Words as_words(Singles a) { return read_word(&a); }
#define root_f32 sqrtf
BINARY(Singles, add_f32, a + b)
BINARY(Singles, subtract_f32, a - b)
BINARY(Singles, multiply_f32, a * b)
BINARY(Singles, minimum_f32, MIN(a, b))
BINARY(Singles, maximum_f32, MAX(a, b))
BINARY(Words, add32, (Words)((uint32_t)a + b))
TERNARY(Words, count_if_less32, c + (a < b))
BINARY(Words, and_words, a & b)
BINARY(Words, min32, MIN(a, b))
BINARY(Words, max32, MAX(a, b))
BINARY(Words, min16, HALFWISE(MIN))
BINARY(Words, max16, HALFWISE(MAX))
BINARY(Words, gap16, HALFWISE(GAP))
TERNARY(Words, dot16, (Words)((uint32_t)a + LOW(b) * LOW(c) + HIGH(b) * HIGH(c)))
FN Words negated_max_half(Words a) { return -MAX(LOW(a), HIGH(a)); }
FN Words count_common(Words a, Words b, Words c) { for (uint32_t both = b & c; both; both &= both - 1) a++; return a; }
#endif

#ifndef add_product
#define add_product(a, b, c) add(a, multiply(b, c))
#define add_square_f32(a, b) add_f32(a, multiply_f32(b, b))
#endif
#if defined(__GNUC__) && defined(OP)
FN Words opaque(Words a) { __asm__("" : "+v"(a)); return a; }
#else
#define opaque(a) (a)
#endif
#ifndef add_halves
#define add_halves(a, b) dot16(a, b, fill_words(0x00010001))
#endif
#ifndef count_if_less
#define count_if_less(a, b, n) add(n, if_less(a, b, fill(1)))
#endif
#ifndef dot8 /* Never reached where DOT8_BITS is 0. */
#define dot8(a, b, c) (a)
#endif
#ifndef MATRIX_SIDE /* Nor are these. */
#define MATRIX_SIDE 0
#define open_matrix()
#define close_matrix()
#define dot8_matrix(rows, pitch, queries) ((void)(rows), (void)(queries))
#define drain_matrix(sums, pitch) ((void)(sums))
#endif
#endif
