# The per-feature terms that metrics are made of, and the left-to-right fold over them.
# A tag picks the term when a loop is compiled, so no loop branches on the metric.

cdef enum:
    FEATURE_STEP = 8  # between checks on whether a strip has already lost

cdef struct Squared:
    char tag
cdef struct Absolute:
    char tag
cdef struct Largest:
    char tag
cdef struct Powered:  # a fast stand-in for Minkowski's term, used only to shortlist
    char tag
cdef struct Standardised:
    char tag
cdef struct Product:
    char tag
cdef struct Relative:
    char tag
cdef struct Pooled:
    char tag
cdef struct Unequal:
    char tag
cdef struct Present:
    char tag

ctypedef fused NormTerm:  # these grow with |x - q| alone, so they also bound a box
    Squared
    Absolute
    Largest
    Powered

ctypedef fused Term:
    Squared
    Absolute
    Largest
    Powered
    Standardised
    Product
    Relative
    Pooled
    Unequal
    Present

cdef struct Sums:
    Reals main
    Reals divisor

cdef struct Query:
    const double* values
    Py_ssize_t width
    const double* factors  # one per feature, for the terms that have them
    double p


cdef inline void accumulate(
    Term* term, Sums* sums, Reals x, Reals q, const Query* query, Py_ssize_t feature
) noexcept nogil:
    cdef Reals gap = subtract(x, q), value, size
    if Term is Largest:
        value = absolute(gap)
    elif Term is Squared:
        value = multiply(gap, gap)
    elif Term is Absolute:
        value = absolute(gap)
    elif Term is Powered:
        value = power(multiply(absolute(gap), fill(query.factors[feature])), query.p)
    elif Term is Standardised:
        value = divide(multiply(gap, gap), fill(query.factors[feature]))
    elif Term is Product:
        value = multiply(x, q)
        sums.divisor = add(sums.divisor, multiply(x, x))
    elif Term is Relative:
        size = add(absolute(x), absolute(q))
        value = if_less(fill(0), size, divide(absolute(gap), size))
    elif Term is Pooled:
        value = absolute(gap)
        sums.divisor = add(sums.divisor, add(absolute(x), absolute(q)))
    elif Term is Unequal:
        value = if_less(fill(0), absolute(gap), fill(1))
    elif Term is Present:
        size = multiply(gap, gap)
        value = if_less(size, fill(INFINITY), size)
        sums.divisor = add(sums.divisor, if_less(size, fill(INFINITY), fill(1)))
    sums.main = maximum(sums.main, value) if Term is Largest else add(sums.main, value)


cdef inline void fold(
    Term* term, const Query* query, const double* strip, Sums* out
) noexcept nogil:
    """Fold a term over the features of STRIP rows, whose feature j starts at strip[j * STRIP]."""
    cdef Sums sums[STRIP_VECTORS]
    cdef Py_ssize_t j, v
    cdef Reals q
    for v in range(STRIP_VECTORS):
        sums[v].main = sums[v].divisor = fill(0)
    for j in range(query.width):
        q = fill(query.values[j])
        for v in range(STRIP_VECTORS):
            accumulate(term, &sums[v], load(strip + j * STRIP + v * LANES), q, query, j)
    for v in range(STRIP_VECTORS):
        out[v] = sums[v]


cdef inline bint fold_within(
    NormTerm* term, const Query* query, const Real* strip, Py_ssize_t stride, Reals limit,
    Sums* sums,
) noexcept nogil:
    """Fold a strip, but return False as soon as a check finds every row past the limit."""
    cdef Py_ssize_t j, v, first = 0
    cdef Reals q, least
    for v in range(STRIP_VECTORS):
        sums[v].main = sums[v].divisor = fill(0)
    while True:
        for j in range(FEATURE_STEP):
            q = fill(query.values[first + j])
            for v in range(STRIP_VECTORS):
                accumulate(term, &sums[v], load(strip + v * LANES), q, query, first + j)
            if first + j + 1 == query.width:
                return True
            strip += stride
        first += FEATURE_STEP
        least = sums[0].main
        for v in range(1, STRIP_VECTORS):
            least = minimum(least, sums[v].main)
        if not mask_at_most(least, limit):
            return False
