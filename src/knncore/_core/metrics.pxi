# The one definition of each distance.

cpdef enum Kind:
    EUCLIDEAN
    SQEUCLIDEAN
    MANHATTAN
    CHEBYSHEV
    MINKOWSKI
    SEUCLIDEAN
    MAHALANOBIS
    COSINE
    CORRELATION
    HAVERSINE
    CANBERRA
    BRAYCURTIS
    NAN_EUCLIDEAN
    HAMMING
    JACCARD
    DICE
    ROGERSTANIMOTO
    RUSSELLRAO
    SOKALMICHENER
    SOKALSNEATH
    YULE
    PRECOMPUTED

# Rows whose largest value is within this factor of 1 cannot overflow or underflow a cosine.
# Nor can any row of float32.
cdef double COSINE_RANGE = 2.0 ** 100


@cython.final
cdef class Formula:
    """A metric over rows of one width. parameters holds w, V or the flattened VI."""

    cdef Kind kind
    cdef Py_ssize_t width
    cdef double p
    cdef const double[::1] parameters
    cdef double least_plain_sum  # below this, Minkowski's sum has lost bits to underflow
    cdef double largest_value
    cdef bint is_angular
    cdef Py_ssize_t lanes  # rows measured at a time: one, if the formula calls the C library
    cdef readonly double cost  # of one pair, in plain terms

    def __cinit__(self, Kind kind, Py_ssize_t width, double p, parameters, double largest_value):
        self.kind, self.width, self.p, self.largest_value = kind, width, p, largest_value
        self.parameters = parameters
        self.is_angular = kind in (COSINE, CORRELATION)
        self.cost, self.lanes = width, STRIP
        if kind == MINKOWSKI:
            self.least_plain_sum = DBL_MIN * max(1.0, parameters.max())
        if kind in (MINKOWSKI, HAVERSINE):
            self.cost, self.lanes = 200 * width, 1
        elif kind == MAHALANOBIS:
            self.cost *= width

    cdef inline bint accepts(self, const double* row) noexcept nogil:
        cdef Reals largest = fill(self.largest_value), size
        cdef Py_ssize_t j = 0
        while self.width >= LANES and j < self.width:
            size = absolute(load(row + min(j, self.width - LANES)))
            if mask_at_most(size, largest) != ALL_LANES:
                break
            j += LANES
        for j in range(j, self.width):
            if not fabs(row[j]) <= self.largest_value and (
                row[j] == row[j] or self.kind != NAN_EUCLIDEAN
            ):
                return False
        return True

    cdef void prepare(self, double* row) noexcept nogil:
        """Scale a row of an angular metric by a power of two if need be, and centre it."""
        cdef Extent span = extent(row, self.width)
        cdef double largest = max(span.high, -span.low), total = 0
        cdef Py_ssize_t j
        cdef int exponent
        if largest > COSINE_RANGE or 0 < largest < 1 / COSINE_RANGE:
            frexp(largest, &exponent)
            for j in range(self.width):
                row[j] = ldexp(row[j], -exponent)
        if self.kind == CORRELATION:
            for j in range(self.width):
                total += row[j]
            total = row[0] if span.low == span.high else total / self.width
            for j in range(self.width):
                row[j] -= total

    cdef inline void read_lanes(
        self, Rows rows, const int32_t* ids, double* buffer, double* out, Py_ssize_t pitch
    ) noexcept nogil:
        """Lay LANES prepared rows side by side. The buffer has room for them too."""
        cdef int32_t lanes[LANES]
        cdef Py_ssize_t lane
        if self.kind != CORRELATION:
            rows.read_lanes(ids, out, pitch)
            if (self.kind != COSINE or rows.view.itemsize < 8
                    or in_cosine_range(out, self.width, pitch)):
                return
        for lane in range(LANES):
            rows.read(ids[lane], buffer + lane * self.width)
            self.prepare(buffer + lane * self.width)
        number_lanes(lanes, 0, LANES)
        interleave(<const double*>buffer, self.width, lanes, out, pitch)

    cdef void measure(
        self, const double* values, double summary, const double* strip, Py_ssize_t count,
        double* out,
    ) noexcept nogil:
        """The distances from a query to the first count rows of a strip."""
        cdef Query query = Query(values, self.width, &self.parameters[0], self.p)
        cdef Sums sums[STRIP_VECTORS]
        cdef Py_ssize_t v
        cdef Kind kind = self.kind
        if kind == EUCLIDEAN or kind == SQEUCLIDEAN:
            fold(<Squared*>NULL, &query, strip, sums)
        elif kind == MANHATTAN:
            fold(<Absolute*>NULL, &query, strip, sums)
        elif kind == CHEBYSHEV:
            fold(<Largest*>NULL, &query, strip, sums)
        elif kind == SEUCLIDEAN:
            fold(<Standardised*>NULL, &query, strip, sums)
        elif kind == COSINE or kind == CORRELATION:
            fold(<Product*>NULL, &query, strip, sums)
        elif kind == CANBERRA:
            fold(<Relative*>NULL, &query, strip, sums)
        elif kind == BRAYCURTIS:
            fold(<Pooled*>NULL, &query, strip, sums)
        elif kind == HAMMING:
            fold(<Unequal*>NULL, &query, strip, sums)
        elif kind == NAN_EUCLIDEAN:
            fold(<Present*>NULL, &query, strip, sums)
        else:
            quadratic_form(&query, strip, sums)
        for v in range(STRIP_VECTORS):
            if v * LANES < count:
                store(out + v * LANES, self.finish(sums[v], summary))

    cdef inline Reals finish(self, Sums sums, double summary) noexcept nogil:
        cdef Kind kind = self.kind
        cdef Reals ratio
        if kind == EUCLIDEAN or kind == SEUCLIDEAN or kind == MAHALANOBIS:
            return square_root(sums.main)
        if kind == COSINE or kind == CORRELATION:
            ratio = ratio_or_zero(sums.main, square_root(multiply(sums.divisor, fill(summary))))
            return minimum(maximum(subtract(fill(1), ratio), fill(0)), fill(2))
        if kind == BRAYCURTIS:
            return ratio_or_zero(sums.main, sums.divisor)
        if kind == HAMMING:
            return divide(sums.main, fill(self.width))
        if kind == NAN_EUCLIDEAN:  # an undefined distance is inf here, so that it sorts last
            ratio = divide(fill(self.width), sums.divisor)
            return minimum(square_root(multiply(sums.main, ratio)), fill(INFINITY))
        return sums.main

    cdef inline double summarise(self, double* query) noexcept nogil:
        """Prepare a query, and return the part of the formula that depends on it alone."""
        if self.is_angular:
            self.prepare(query)
            return sum_of_squares(query, self.width)
        return cos(query[0]) if self.kind == HAVERSINE else 0

    cdef double measure_one(
        self, const double* query, double summary, const double* row
    ) noexcept nogil:
        if self.kind == HAVERSINE:
            return haversine(query, summary, row)
        return minkowski(Query(query, self.width, &self.parameters[0], self.p), row,
                         self.least_plain_sum)


cdef inline bint in_cosine_range(
    const double* lanes, Py_ssize_t width, Py_ssize_t pitch
) noexcept nogil:
    """Whether LANES rows that lie side by side need no scaling."""
    cdef Reals largest = fill(0), other = fill(0)
    cdef Py_ssize_t j
    for j in range(width):
        largest, other = other, maximum(largest, absolute(load(lanes + j * pitch)))
    largest = maximum(largest, other)
    return ALL_LANES == mask_moderate(largest) | mask_at_most(largest, fill(0))


cdef inline unsigned mask_moderate(Reals sizes) noexcept nogil:
    """The lanes within COSINE_RANGE of 1. If a row's sum of squares is, so is its largest value."""
    return mask_at_most(fill(1 / COSINE_RANGE), sizes) & mask_at_most(sizes, fill(COSINE_RANGE))


cdef inline Reals ratio_or_zero(Reals top, Reals bottom) noexcept nogil:
    return if_less(fill(0), bottom, divide(top, bottom))


cdef inline double sum_of_squares(const double* values, Py_ssize_t count) noexcept nogil:
    cdef double total = 0
    cdef Py_ssize_t j
    for j in range(count):
        total += values[j] * values[j]
    return total


cdef void quadratic_form(const Query* query, const double* strip, Sums* out) noexcept nogil:
    """The sum over i of gap[i] * (the sum over j of VI[i, j] * gap[j]), clipped at 0."""
    cdef Reals inner[STRIP_VECTORS]
    cdef Reals gap, factor
    cdef Py_ssize_t i, j, v
    for v in range(STRIP_VECTORS):
        out[v].main = out[v].divisor = fill(0)
    for i in range(query.width):
        for v in range(STRIP_VECTORS):
            inner[v] = fill(0)
        for j in range(query.width):
            factor = fill(query.factors[i * query.width + j])
            for v in range(STRIP_VECTORS):
                gap = subtract(load(strip + j * STRIP + v * LANES), fill(query.values[j]))
                inner[v] = add(inner[v], multiply(factor, gap))
        for v in range(STRIP_VECTORS):
            gap = subtract(load(strip + i * STRIP + v * LANES), fill(query.values[i]))
            out[v].main = add(out[v].main, multiply(gap, inner[v]))
    for v in range(STRIP_VECTORS):  # an overflow may have left NaN, which must lose
        out[v].main = maximum(minimum(out[v].main, fill(INFINITY)), fill(0))


cdef inline double haversine(const double* query, double cosine, const double* row) noexcept nogil:
    cdef double north = sin(0.5 * (row[0] - query[0])), east = sin(0.5 * (row[1] - query[1]))
    cdef double half = north * north + cosine * cos(row[0]) * east * east
    return 2 * asin(sqrt(min(max(half, 0.0), 1.0)))


cdef inline double raise_to(double base, double p) noexcept nogil:
    return base if p == 1 else base * base if p == 2 else sqrt(base) if p == 0.5 else pow(base, p)


cdef double minkowski(Query query, const double* row, double least_plain_sum) noexcept nogil:
    """The plain weighted sum, in units of the largest gap only where it leaves float64's range."""
    cdef double total = 0, largest = 0, gap
    cdef Py_ssize_t j
    for j in range(query.width):
        if query.factors[j] > 0:
            gap = fabs(row[j] - query.values[j])
            total += query.factors[j] * raise_to(gap, query.p)
            largest = max(largest, gap)
    if least_plain_sum <= total < INFINITY or largest == 0:
        return raise_to(total, 1 / query.p)
    total = 0
    for j in range(query.width):
        if query.factors[j] > 0:
            total += query.factors[j] * raise_to(fabs(row[j] - query.values[j]) / largest, query.p)
    return largest * raise_to(total, 1 / query.p)


cdef inline Sums boolean_fraction(Kind kind, Reals both, Reals row, Reals query, Reals width
                                  ) noexcept nogil:
    """A boolean distance as a fraction, from the counts of true features. 0 / 0 stands for 0."""
    cdef Reals row_only = subtract(row, both), query_only = subtract(query, both)
    cdef Reals differ = add(row_only, query_only), crossed, neither
    if kind == HAMMING:
        return Sums(differ, width)
    if kind == JACCARD:
        return Sums(differ, add(differ, both))
    if kind == DICE:
        return Sums(differ, add(row, query))
    if kind == RUSSELLRAO:
        return Sums(subtract(width, both), width)
    if kind == SOKALSNEATH:
        return Sums(add(differ, differ), add(add(differ, differ), both))
    if kind == YULE:
        crossed, neither = multiply(row_only, query_only), subtract(width, add(differ, both))
        return Sums(add(crossed, crossed), add(crossed, multiply(both, neither)))
    return Sums(add(differ, differ), add(width, differ))  # Rogers-Tanimoto, Sokal-Michener
