# The one order of results, and the heap that bounds selection and sorting at n log n.

cdef struct Pairs:
    # Candidates as parallel arrays. Row numbers are held as doubles, which is exact, so that
    # the same vector operations move and compare both.
    double* keys
    double* rows

cdef struct Heap:
    Pairs items  # the root, at 0, is the last in order
    Py_ssize_t count


cdef inline bint precedes(double key, double row, double other_key, double other) noexcept nogil:
    """Nearer first, then lower training index."""
    return (key < other_key) | ((key == other_key) & (row < other))


cdef inline bint comes_before(Pairs pairs, Py_ssize_t i, Py_ssize_t j) noexcept nogil:
    return precedes(pairs.keys[i], pairs.rows[i], pairs.keys[j], pairs.rows[j])


cdef inline void put(Pairs pairs, Py_ssize_t i, double key, double row) noexcept nogil:
    pairs.keys[i], pairs.rows[i] = key, row


cdef inline Pairs skip(Pairs pairs, Py_ssize_t count) noexcept nogil:
    return Pairs(pairs.keys + count, pairs.rows + count)


cdef void replace_root(Heap* heap, double key, double row) noexcept nogil:
    cdef Pairs items = heap.items
    cdef Py_ssize_t hole = 0, child = 1
    while child < heap.count:
        if child + 1 < heap.count:
            child += comes_before(items, child, child + 1)
        if not precedes(key, row, items.keys[child], items.rows[child]):
            break
        put(items, hole, items.keys[child], items.rows[child])
        hole, child = child, 2 * child + 1
    put(items, hole, key, row)


cdef void push(Heap* heap, double key, double row) noexcept nogil:
    cdef Pairs items = heap.items
    cdef Py_ssize_t hole = heap.count, parent
    while hole > 0:
        parent = (hole - 1) // 2
        if not precedes(items.keys[parent], items.rows[parent], key, row):
            break
        put(items, hole, items.keys[parent], items.rows[parent])
        hole = parent
    put(items, hole, key, row)
    heap.count += 1


cdef void heap_sort(Pairs pairs, Py_ssize_t count) noexcept nogil:
    cdef Heap heap = Heap(pairs, 0)
    cdef double key, row
    cdef Py_ssize_t i
    for i in range(count):
        push(&heap, pairs.keys[i], pairs.rows[i])
    while heap.count > 1:
        heap.count -= 1
        key, row = pairs.keys[heap.count], pairs.rows[heap.count]
        put(pairs, heap.count, pairs.keys[0], pairs.rows[0])
        replace_root(&heap, key, row)
