# Scores in float32, one query to a lane. They only ever rule rows out.

ctypedef fused PlainTerm:
    Squared
    Absolute
    Largest


cdef inline Singles load_singles(const float* source) noexcept nogil:
    return as_singles(load_words(<const int32_t*>source))


cdef inline Singles fill_singles(float value) noexcept nogil:
    return as_singles(fill_words(read_word(&value)))


cdef inline void clear_scores(Singles* scores, int count) noexcept nogil:
    """GCC would make plain zeros a memset, and then keep the scores in memory."""
    cdef Singles zero = as_singles(opaque(fill_words(0)))
    cdef int i
    for i in range(count):
        scores[i] = zero


cdef inline unsigned mask_below(Singles score, Singles limit) noexcept nogil:
    """A float32 that is not negative orders like its bits."""
    return mask_greater(as_words(limit), as_words(score))


cdef inline Singles grow_score(PlainTerm* term, Singles score, Singles gap) noexcept nogil:
    if PlainTerm is Squared:
        return add_square_f32(score, gap)
    else:
        gap = as_singles(and_words(as_words(gap), fill_words(INT32_MAX)))
        return add_f32(score, gap) if PlainTerm is Absolute else maximum_f32(score, gap)


cdef inline Singles gap_to_range(Singles values, float low, float high) noexcept nogil:
    cdef Singles nearest = minimum_f32(maximum_f32(values, fill_singles(low)), fill_singles(high))
    return subtract_f32(values, nearest)
