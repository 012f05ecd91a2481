# Partitioning with no branch on the data: mark the values that belong in front, list those on the
# wrong side of the boundary, and swap them in pairs. Every column takes the same swaps.
# Marking reads up to a vector past the end, where another thread may be at work, and ignores it.

cdef struct Scratch:
    int32_t* places  # room for the list, and 4 * LANES more
    uint8_t* masks  # the marks of each vector of the list, and of one more

cdef struct Swaps:
    const int32_t* early
    const int32_t* late
    Py_ssize_t count

cdef int32_t[ALL_LANES + 1][LANES] MASKED_LANES


cdef void list_masked_lanes() noexcept:
    cdef unsigned mask, left
    cdef int i
    for mask in range(ALL_LANES + 1):
        left = mask
        for i in range(count_lanes(mask)):
            MASKED_LANES[mask][i], left = lowest_bit(left), left & (left - 1)


list_masked_lanes()


cdef inline size_t scratch_bytes(Py_ssize_t count) noexcept nogil:
    return (count + 4 * LANES) * sizeof(int32_t) + count // LANES + 1


cdef inline Scratch scratch_in(void* memory, Py_ssize_t count) noexcept nogil:
    return Scratch(<int32_t*>memory, <uint8_t*>(<int32_t*>memory + count + 4 * LANES))


cdef inline Py_ssize_t end_marks(
    uint8_t* masks, Py_ssize_t count, Py_ssize_t marked
) noexcept nogil:
    """Clear the marks past the end of a list, and return how many are left."""
    cdef unsigned last = masks[count >> LANE_BITS]
    masks[count >> LANE_BITS] = last & first_lanes(count & (LANES - 1))
    return marked - count_lanes(last ^ masks[count >> LANE_BITS])


cdef inline int32_t* list_lanes(int32_t* places, Py_ssize_t vector, unsigned mask) noexcept nogil:
    cdef int32_t lanes[LANES]
    cdef int lane
    for lane in range(LANES):
        lanes[lane] = <int32_t>vector * LANES + MASKED_LANES[mask][lane]
    memcpy(places, lanes, sizeof(lanes))
    return places + count_lanes(mask)


cdef inline Swaps plan_swaps(Scratch scratch, Py_ssize_t count, Py_ssize_t front) noexcept nogil:
    """The swaps that bring a list's marked values, which number front, to its start."""
    cdef Py_ssize_t v, boundary = front >> LANE_BITS
    cdef unsigned straddling = scratch.masks[boundary], ahead = first_lanes(front & (LANES - 1))
    cdef int32_t* late = scratch.places
    for v in range(boundary):
        late = list_lanes(late, v, scratch.masks[v] ^ ALL_LANES)
    late = list_lanes(late, boundary, ~straddling & ahead)
    cdef int32_t* end = list_lanes(late, boundary, straddling & ~ahead)
    for v in range(boundary + 1, (count >> LANE_BITS) + 1):
        end = list_lanes(end, v, scratch.masks[v])
    return Swaps(scratch.places, late, end - late)


cdef inline void apply_swaps(Number* column, Swaps swaps) noexcept nogil:
    cdef Py_ssize_t i, early, late
    for i in range(swaps.count):
        early, late = swaps.early[i], swaps.late[i]
        column[early], column[late] = column[late], column[early]
