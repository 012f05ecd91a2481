# The space in which the tree and the screen bound a metric.
#
# Rows are mapped to points, and the "gap" between two points, in a plain norm, grows with the
# metric's distance. Gaps only ever discard rows: what is returned comes from the Formula.

cpdef enum Norm:
    L2
    L1
    LINF
    LP

cpdef enum Mapping:
    IDENTITY
    PICKED  # some of the features, as they are; the others vary too little to matter much
    SCALED  # (row - centre) * factors
    LINEAR  # factors @ (row - centre)
    UNIT  # row / |row|, and one more coordinate that sets zero rows at right angles to the rest
    SPHERE  # latitude and longitude to the unit sphere

cdef struct Direction:
    Reals x, y


@cython.final
cdef class Space:
    """Rounding moves a gap by at most relative_error * (gap + |point|) + absolute_error.

    Under a singular mapping a far query can have a short point. It then adds its own error,
    |drifts * (query - centre)|.
    """

    cdef readonly Norm norm
    cdef readonly Mapping mapping
    cdef readonly bint keeps_values  # a point's coordinates are values of its row
    cdef readonly Py_ssize_t width
    cdef Formula formula
    cdef const double[::1] centre, factors, drifts
    cdef double relative_error, absolute_error
    cdef const int32_t[::1] picks
    cdef const double[:, ::1] minor  # 1, low and high for each feature that is not picked; else 0

    def __cinit__(
        self, Formula formula, Norm norm, Mapping mapping, centre, factors,
        double relative_error, double absolute_error, drifts,
    ):
        self.formula, self.norm, self.mapping = formula, norm, mapping
        self.centre, self.factors, self.drifts = centre, factors, drifts
        self.relative_error, self.absolute_error = relative_error, absolute_error
        self.keeps_values = mapping == IDENTITY or mapping == PICKED
        self.width = formula.width + (mapping == UNIT or mapping == SPHERE)

    def narrowed(self, picks, ranges):
        """Return this Euclidean space of plain rows without some features. All have ranges."""
        cdef Space space = Space(self.formula, self.norm, PICKED, self.centre, self.factors,
                                 self.relative_error, self.absolute_error, None)
        minor = np.zeros((3, round_up(self.width, LANES)))
        minor[0, :self.width], minor[1:, :self.width] = 1, ranges
        minor[:, picks] = 0
        space.width, space.picks, space.minor = len(picks), picks, minor
        return space

    def points(self, matrix):
        """Return the points of some rows."""
        cdef Rows rows = Rows(matrix)
        cdef Arena arena = Arena()
        cdef double* lanes = arena.doubles(2 * LANES * self.width)
        cdef int32_t ids[LANES]
        cdef Py_ssize_t i
        points = np.empty((rows.count, self.width))
        cdef double[:, ::1] out = points
        with nogil:
            for i in range(rows.count):
                if i % LANES == 0:
                    number_lanes(ids, i, rows.count)
                    self.read_points(rows, ids, lanes + LANES * self.width, lanes)
                copy_lane(lanes + i % LANES, self.width, &out[i, 0])
        return points

    def lengths(self, matrix, const int32_t[::1] ids, const double[::1] centre):
        """Return the sizes that limit the int16 codes of some rows, on a grid with this centre."""
        cdef Rows rows = Rows(matrix)
        cdef Arena arena = Arena()
        cdef double* points = arena.doubles(2 * LANES * self.width)
        cdef Norm norm = L2 if self.norm == L2 else LINF
        cdef int32_t places[LANES]
        cdef Py_ssize_t v, lane, count = ids.shape[0]
        lengths = np.empty(round_up(count, LANES))
        cdef double[::1] out = lengths
        with nogil:
            for v in range(out.shape[0] // LANES):
                for lane in range(LANES):
                    places[lane] = ids[min(v * LANES + lane, count - 1)]
                self.read_points(rows, places, points + LANES * self.width, points)
                move_origin(points, &centre[0], self.width)
                store(&out[v * LANES], length_of(norm, points, self.width))
        return lengths[:count]

    cdef void read_points(
        self, Rows rows, const int32_t* ids, double* buffer, double* points
    ) noexcept nogil:
        """Put coordinate j of LANES points side by side at points[j * LANES]."""
        cdef Py_ssize_t j, width = self.formula.width
        cdef Direction north, east
        if self.mapping == PICKED:
            rows.read_picks(ids, &self.picks[0], self.width, points)
            return
        self.formula.read_lanes(rows, ids, buffer, points, LANES)
        if self.mapping == SCALED or self.mapping == LINEAR:
            move_origin(points, &self.centre[0], width)
        if self.mapping == SCALED:
            for j in range(width):
                store(points + j * LANES, multiply(load(points + j * LANES), fill(self.factors[j])))
        elif self.mapping == LINEAR:
            multiply_by_triangle(points, &self.factors[0], width)
        elif self.mapping == UNIT:
            normalise(points, width)
        elif self.mapping == SPHERE:
            north, east = on_circle(load(points)), on_circle(load(points + LANES))
            store(points, multiply(north.x, east.x))
            store(points + LANES, multiply(north.x, east.y))
            store(points + 2 * LANES, north.y)

    cpdef double gap_at(self, double distance) noexcept nogil:
        """The gap between points whose rows are this far apart."""
        if self.mapping == UNIT:
            return sqrt(2 * distance)
        if self.mapping == SPHERE:
            return 2 * sin(min(distance, M_PI) / 2)
        return sqrt(distance) if self.formula.kind == SQEUCLIDEAN else distance

    cdef inline double slack_at(
        self, const double* query, double length, double relative_error
    ) noexcept nogil:
        """The part of a gap's error that does not grow with the gap. The point has this length."""
        cdef double drift = 0
        cdef Py_ssize_t j
        if self.keeps_values:
            return self.absolute_error
        for j in range(0 if self.drifts is None else self.width):
            drift += (self.drifts[j] * (query[j] - self.centre[j])) ** 2
        return self.absolute_error + relative_error * length + sqrt(drift)

    cdef inline double blur_at(self, const double* query) noexcept nogil:
        """Features that are not picked add at most this much more to one row's squared distance
        than to another's. The query is padded with zeros to whole vectors.
        """
        if self.mapping != PICKED:
            return 0
        cdef Reals value, low, high, far, near, most = fill(0), least = fill(0)
        cdef Py_ssize_t v
        for v in range(self.minor.shape[1] // LANES):
            value = multiply(load(query + v * LANES), load(&self.minor[0, v * LANES]))
            low, high = load(&self.minor[1, v * LANES]), load(&self.minor[2, v * LANES])
            far = maximum(subtract(value, low), subtract(high, value))
            near = subtract(value, minimum(maximum(value, low), high))
            most, least = add_product(most, far, far), add_product(least, near, near)
        return sum_of_lanes(most) * (1 + self.relative_error) - sum_of_lanes(least)


cdef inline void copy_lane(const Number* lanes, Py_ssize_t count, Number* out) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(count):
        out[j] = lanes[j * LANES]


cdef inline void move_origin(double* points, const double* centre, Py_ssize_t width) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(width):
        store(points + j * LANES, subtract(load(points + j * LANES), fill(centre[j])))


cdef inline void multiply_by_triangle(
    double* points, const double* lower, Py_ssize_t width
) noexcept nogil:
    """Coordinate i becomes the sum over j >= i of coordinate j times lower[j, i]."""
    cdef Py_ssize_t i, j
    cdef Reals value
    for j in range(width):
        value = load(points + j * LANES)
        store(points + j * LANES, fill(0))
        for i in range(j + 1):
            store(points + i * LANES,
                  add(load(points + i * LANES), multiply(value, fill(lower[j * width + i]))))


cdef inline void normalise(double* points, Py_ssize_t width) noexcept nogil:
    cdef Reals length = length_of(L2, points, width)
    cdef Reals factor = ratio_or_zero(fill(1), length)
    cdef Py_ssize_t j
    for j in range(width):
        store(points + j * LANES, multiply(load(points + j * LANES), factor))
    store(points + width * LANES, subtract(fill(1), if_less(fill(0), length, fill(1))))


cdef inline Direction on_circle(Reals angle) noexcept nogil:
    """The cosine and sine of an angle within ±2π, to 1e-12: a series for an eighth, doubled."""
    cdef Reals eighth = multiply(angle, fill(0.125)), one = fill(1), x = one, y = one
    cdef Reals square = multiply(eighth, eighth)
    cdef int n
    for n in range(14, 0, -2):
        x = subtract(one, multiply(x, multiply(square, fill(1.0 / (n * (n - 1))))))
        y = subtract(one, multiply(y, multiply(square, fill(1.0 / (n * (n + 1))))))
    y = multiply(y, eighth)
    for _ in range(3):
        x, y = subtract(multiply(x, x), multiply(y, y)), multiply(add(x, x), y)
    return Direction(x, y)


cdef inline Reals grow_norm(Norm norm, Reals total, Reals values) noexcept nogil:
    if norm == L2:
        return add_product(total, values, values)
    return add(total, absolute(values)) if norm == L1 else maximum(total, absolute(values))


cdef inline Reals finish_norm(Norm norm, Reals total, Reals other) noexcept nogil:
    """The norm of values that were grown in two parts."""
    if norm == LINF:
        return maximum(total, other)
    return square_root(add(total, other)) if norm == L2 else add(total, other)


cdef inline Reals length_of(Norm norm, const double* points, Py_ssize_t width) noexcept nogil:
    cdef Reals total = fill(0), other = fill(0)
    cdef Py_ssize_t j
    for j in range(width):  # by turns, so that the sums overlap
        total, other = other, grow_norm(norm, total, load(points + j * LANES))
    return finish_norm(norm, total, other)
