# Rounding points to integer codes, on a grid with one step for all features.

cdef enum:
    # By Cauchy-Schwarz no L2 merit exceeds 1.5 * MAX_CODE_NORM², which fits an int32.
    MAX_CODE_NORM = 32767
    # Differences of these fit an int16, and 1.5 * MAX_CODE * MAX_CODED_WIDTH fits an int32.
    MAX_CODE = 16383
    # (128 * 255 + 128²) * MAX_CODED_WIDTH, the largest merit of byte codes, fits an int32 too.
    MAX_CODED_WIDTH = 32768

cdef struct Grid:
    Norm norm
    bint bytes
    Py_ssize_t width  # padded to whole words and vectors
    Py_ssize_t n_words
    const double* centre
    double scale  # steps per unit of the space

cdef struct Coded:
    double residual  # the length of point - code, in steps
    double length  # of the point, in steps
    double peak  # the point's largest coordinate, in steps
    double total  # of the code's values
    double square  # of the code's length


cdef inline Coded round_to_grid(
    const Grid* grid, const double* point, double scale, int32_t* code
) noexcept nogil:
    """Round a point, padded with 0, to the grid. What is out of range is clipped."""
    cdef double top = 127 if grid.bytes else MAX_CODE_NORM if grid.norm == L2 else MAX_CODE
    cdef Reals high = fill(top), low = fill(-top - grid.bytes), steps, rounded
    cdef Reals magic = fill(ROUNDER)
    cdef Reals residual = fill(0), length = fill(0), peak = fill(0)
    cdef Reals total = fill(0), square = fill(0)
    cdef Norm norm = grid.norm
    cdef Py_ssize_t v
    for v in range(grid.width // LANES):
        steps = subtract(load(point + v * LANES), load(grid.centre + v * LANES))
        steps = multiply(steps, fill(scale))
        rounded = subtract(add(minimum(maximum(steps, low), high), magic), magic)
        store(code + v * LANES, rounded)
        residual = grow_norm(norm, residual, subtract(steps, rounded))
        length = grow_norm(norm, length, steps)
        peak = maximum(peak, absolute(steps))
        total, square = add(total, rounded), add(square, multiply(rounded, rounded))
    return Coded(finish_norm(norm, residual), finish_norm(norm, length), max_of_lanes(peak),
                 sum_of_lanes(total), sum_of_lanes(square))


cdef inline bint fits(const Grid* grid, Coded coded, double max_residual) noexcept nogil:
    return coded.residual <= max_residual and (
        grid.bytes or grid.norm != L2 or coded.square <= <double>MAX_CODE_NORM * MAX_CODE_NORM
    )


cdef inline void narrow_code(
    const Grid* grid, const int32_t* code, int offset, void* words
) noexcept nogil:
    cdef Py_ssize_t j, n_words = grid.n_words
    if grid.bytes:
        for j in range(4 * n_words):
            (<uint8_t*>words)[j] = <uint8_t>(code[j] + offset)
    else:
        for j in range(2 * n_words):
            (<int16_t*>words)[j] = <int16_t>code[j]
