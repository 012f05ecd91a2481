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
    SCALED  # (row - centre) * factors
    LINEAR  # factors @ (row - centre)
    UNIT  # row / |row|, and one more coordinate that sets zero rows at right angles to the rest
    SPHERE  # latitude and longitude to the unit sphere

cdef struct Direction:
    double x, y


@cython.final
cdef class Space:
    """Rounding moves a gap by at most relative_error * (gap + |point|) + absolute_error."""

    cdef readonly Norm norm
    cdef readonly Mapping mapping
    cdef readonly Py_ssize_t width
    cdef Formula formula
    cdef const double[::1] centre, factors
    cdef double relative_error, absolute_error

    def __cinit__(
        self, Formula formula, Norm norm, Mapping mapping, centre, factors,
        double relative_error, double absolute_error,
    ):
        self.formula, self.norm, self.mapping = formula, norm, mapping
        self.centre, self.factors = centre, factors
        self.relative_error, self.absolute_error = relative_error, absolute_error
        self.width = formula.width + (mapping == UNIT or mapping == SPHERE)

    def points(self, matrix):
        """Return the points of some rows."""
        cdef Rows rows = Rows(matrix)
        cdef Arena arena = Arena()
        cdef double* buffer = arena.doubles(rows.width)
        cdef Py_ssize_t i
        points = np.empty((rows.count, self.width))
        cdef double[:, ::1] out = points
        for i in range(rows.count):
            self.read_point(rows, i, buffer, &out[i, 0])
        return points

    cdef inline void read_point(
        self, Rows rows, Py_ssize_t row, double* buffer, double* point
    ) noexcept nogil:
        if self.mapping == IDENTITY:
            rows.read(row, point)
            return
        rows.read(row, buffer)
        if self.formula.kind == CORRELATION or (self.mapping == UNIT and rows.view.itemsize == 8):
            self.formula.prepare(buffer)
        self.place(buffer, point)

    cdef void place(self, const double* row, double* point) noexcept nogil:
        cdef Py_ssize_t i, j, width = self.formula.width
        cdef double length
        cdef Direction north, east
        if self.mapping == SCALED:
            for j in range(width):
                point[j] = (row[j] - self.centre[j]) * self.factors[j]
        elif self.mapping == LINEAR:
            memset(point, 0, width * sizeof(double))
            for j in range(width):
                for i in range(j + 1):  # factors[j, i] is a lower triangle
                    point[i] += (row[j] - self.centre[j]) * self.factors[j * width + i]
        elif self.mapping == UNIT:
            length = norm_of(L2, row, width)
            point[width] = length == 0
            length = 1 / length if length > 0 else 0
            for j in range(width):
                point[j] = row[j] * length
        elif self.mapping == SPHERE:
            north, east = on_circle(row[0]), on_circle(row[1])
            point[0], point[1], point[2] = north.x * east.x, north.x * east.y, north.y

    cdef inline double gap_at(self, double distance) noexcept nogil:
        """The gap between points whose rows are this far apart."""
        if self.mapping == UNIT:
            return sqrt(2 * distance)
        if self.mapping == SPHERE:
            return 2 * sin(min(distance, M_PI) / 2)
        return sqrt(distance) if self.formula.kind == SQEUCLIDEAN else distance

    cdef inline double slack_at(self, const double* point, double relative_error) noexcept nogil:
        """The part of a gap's error that does not grow with the gap."""
        if self.mapping == IDENTITY:
            return self.absolute_error
        return self.absolute_error + relative_error * norm_of(self.norm, point, self.width)


cdef inline Direction on_circle(double angle) noexcept nogil:
    """The cosine and sine of an angle within ±2π, to 1e-12: a series for an eighth, doubled."""
    cdef double square = angle * angle / 64, x = 1, y = 1
    cdef int n
    for n in range(14, 0, -2):
        x, y = 1 - x * (square * (1.0 / (n * (n - 1)))), 1 - y * (square * (1.0 / (n * (n + 1))))
    y *= angle / 8
    for _ in range(3):
        x, y = x * x - y * y, 2 * x * y
    return Direction(x, y)


cdef inline Reals grow_norm(Norm norm, Reals total, Reals values) noexcept nogil:
    if norm == L2:
        return add(total, multiply(values, values))
    return add(total, absolute(values)) if norm == L1 else maximum(total, absolute(values))


cdef inline double finish_norm(Norm norm, Reals total) noexcept nogil:
    if norm == L2:
        return sqrt(sum_of_lanes(total))
    return sum_of_lanes(total) if norm == L1 else max_of_lanes(total)


cdef inline double norm_of(Norm norm, const double* values, Py_ssize_t count) noexcept nogil:
    """A length for bounds alone: its rounding depends on the instruction set."""
    cdef Reals total = fill(0)
    cdef double tail = 0
    cdef Py_ssize_t j
    for j in range(count // LANES):
        total = grow_norm(norm, total, load(values + j * LANES))
    for j in range(count // LANES * LANES, count):  # these were written one by one, so read them so
        tail = first_lane(grow_norm(norm, fill(tail), fill(values[j])))
    if norm == L2:
        return sqrt(sum_of_lanes(total) + tail)
    return sum_of_lanes(total) + tail if norm == L1 else max(max_of_lanes(total), tail)
