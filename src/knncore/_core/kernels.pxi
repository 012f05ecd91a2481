# The compiled core. Each knncore_*.pyx includes this file, and is built for one instruction set.
# A file uses only the files above it.

cimport cython
from cpython.buffer cimport (
    PyBUF_C_CONTIGUOUS, PyBUF_FORMAT, PyBUF_STRIDES, PyBuffer_Release, PyObject_GetBuffer,
)
from cpython.exc cimport PyErr_CheckSignals
from cpython.pyport cimport PY_SSIZE_T_MAX
from libc.float cimport DBL_MAX, DBL_MIN, FLT_MAX
from libc.math cimport (
    INFINITY, M_LN2, M_PI, M_SQRT2, NAN, asin, cos, fabs, frexp, ldexp, nextafter, pow, sin, sqrt,
)
from libc.stdint cimport (
    INT32_MAX, INT32_MIN, int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t,
)
from libc.stdlib cimport abs, calloc, free, realloc
from libc.string cimport memcmp, memcpy, memmove, memset, strlen

import numpy as np

# Foundations
include "simd.pxi"
include "memory.pxi"
include "rows.pxi"
include "intake.pxi"
include "heap.pxi"
include "swaps.pxi"
include "ranking.pxi"
include "ordering.pxi"
include "threshold.pxi"

# Distances, and bounds on them
include "powers.pxi"
include "terms.pxi"
include "singles.pxi"
include "metrics.pxi"
include "space.pxi"
include "ruler.pxi"

# The way of a query
include "shortlist.pxi"
include "job.pxi"
include "turns.pxi"
include "measuring.pxi"
include "copies.pxi"
include "results.pxi"
include "engine.pxi"

# Engines
include "scan.pxi"
include "bits.pxi"
include "sparse.pxi"
include "given.pxi"
include "tree_build.pxi"
include "locating.pxi"
include "tree_search.pxi"
include "packet.pxi"
include "forecast.pxi"
include "tree.pxi"
include "tile.pxi"
include "matrix.pxi"
include "grid.pxi"
include "laps.pxi"
include "block_boxes.pxi"
include "coded_rows.pxi"
include "aim.pxi"
include "sweep.pxi"
include "screen.pxi"

BYTE_SUM_BITS = DOT8_BITS
HAS_MATRIX_UNIT = MATRIX_SIDE > 0
LAP_WORDS = LAP
LARGEST_CODE = MAX_CODE
LONGEST_CODE = MAX_CODE_NORM
WIDEST_BOX = MAX_BOX_WIDTH
VECTOR_LANES = LANES
WIDEST_CODED_ROW = MAX_CODED_WIDTH
