# Vector powers, to a relative 4e-7 * max(p, 1). They only shortlist: distances use the C library.

cdef double ROUNDER = 1.5 * 2.0 ** 52  # adding this leaves a whole number in the lowest bits


cdef inline Reals power(Reals base, double p) noexcept nogil:
    """base ** p, for a base that is not negative."""
    cdef int halves = <int>min(2 * p, 1024.0)
    cdef Reals result
    if halves != 2 * p:
        return if_less(fill(0), base, two_to_the(multiply(log_two(base), fill(p))))
    result = square_root(base) if halves & 1 else fill(1)
    while halves > 1:
        halves >>= 1
        if halves & 1:
            result = multiply(result, base)
        base = multiply(base, base)
    return result


cdef inline Reals log_two(Reals x) noexcept nogil:
    """The exponent, plus a series in (m - √2) / (m + √2) for the mantissa m."""
    cdef uint64_t mantissas[LANES]
    cdef uint64_t exponents[LANES]
    cdef Reals exponent, mantissa, series = fill(0)
    cdef Reals lift = if_less(x, fill(DBL_MIN), fill(64))  # makes a subnormal number normal
    cdef int i
    x = add(x, if_less(x, fill(DBL_MIN), multiply(x, fill(2.0 ** 64))))
    memcpy(mantissas, &x, sizeof(x))
    for i in range(LANES):
        exponents[i] = mantissas[i] >> 52 | 0x433ULL << 52  # reads as 2^52 + the biased exponent
        mantissas[i] = mantissas[i] & ((1ULL << 52) - 1) | 0x3FFULL << 52
    memcpy(&exponent, exponents, sizeof(x))
    memcpy(&mantissa, mantissas, sizeof(x))
    x = divide(subtract(mantissa, fill(M_SQRT2)), add(mantissa, fill(M_SQRT2)))
    for i in range(7, 0, -2):
        series = add(multiply(series, multiply(x, x)), fill(2 / (M_LN2 * i)))
    exponent = subtract(subtract(exponent, fill(2.0 ** 52)), add(lift, fill(1022.5)))
    return add(exponent, multiply(series, x))


cdef inline Reals two_to_the(Reals y) noexcept nogil:
    """The square of 2 ** (y / 2), which over- and underflows as it should."""
    cdef uint64_t bits[LANES]
    cdef Reals half = minimum(maximum(multiply(y, fill(0.5)), fill(-1000)), fill(1000))
    cdef Reals whole = add(half, fill(ROUNDER)), series = fill(1)
    cdef Reals rest = subtract(half, subtract(whole, fill(ROUNDER)))
    cdef int i
    memcpy(bits, &whole, sizeof(whole))
    for i in range(LANES):
        bits[i] = (bits[i] + 1023) << 52
    memcpy(&whole, bits, sizeof(whole))
    for i in range(6, 0, -1):
        series = add(multiply(series, multiply(rest, fill(M_LN2 / i))), fill(1))
    series = multiply(series, whole)
    return multiply(series, series)
