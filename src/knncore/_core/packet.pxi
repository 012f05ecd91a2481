# Searching the KD-tree for several nearby queries at once, one to a lane.
#
# They share the walk, and rank their rows without a branch. Scores are in float32, on coordinates
# taken from the first query, so that their precision follows the packet's size and not the data's.
# docs/exactness.md has the bound. A step that returns False gives up: the queries then go alone.

cdef enum:
    PACKET = WORD_LANES
    # Past these, or with homes further apart than PACKET_SPAN leaves, lone queries are faster.
    PACKET_WIDTH = 12
    PACKET_K = 20 + 20 * (PACKET >= 8)
    PACKET_SPAN = 16
    PACKET_ROWS = 8192  # a packet that has scored more gives up
    MAX_MET = 1024  # a key is a score whose last ten bits give its place among the rows met
    HELPING = 2 * FAN  # values that are taken from the origin at a time
    TRAY = 64  # rows that are scored under one limit
    RANK_STEP = 4  # keys that go down the ranking together
    MAX_WINNERS = 2 * PACKET_K

# Rounding to float32 moves a gap by under 2^-23 of the query's offset, or by an underflow.
cdef float OFFSET_ERROR = 2.0 ** -22
cdef float PACKET_TINY = 2e-18
cdef float PACKET_HUGE = 1e18
cdef double KEY_STRETCH = 1 + 2.0 ** -11  # covers two keys' last bits, and the fold's rounding

cdef struct Packet:
    Singles queries[PACKET_WIDTH]
    Singles limit  # a row with this score or more is not in the answer
    Singles blur, slack, stretch  # turn the k-th gap into the limit's
    Words ranking[PACKET_K + 1]  # the k + 1 least keys, in order
    Singles met[MAX_MET + RANK_STEP]  # the scores of each row that was within some lane's limit
    float local[PACKET_WIDTH][TRAY + HELPING]  # the rows on the tray
    float ends[PACKET_WIDTH][HELPING]  # the boxes at hand
    int32_t local_slots[TRAY + HELPING]
    int32_t met_slots[MAX_MET]
    int32_t winners[MAX_WINNERS][PACKET]  # slots
    double points[PACKET_WIDTH][PACKET]
    double origin[PACKET_WIDTH]
    const Layout* tree
    Py_ssize_t k, n_local, n_met, n_scored
    Py_ssize_t first_home  # the node that bit 0 of homes stands for
    uint64_t homes


cpdef bint suits_packets(Space space, Py_ssize_t k, bint are_crowded=False) noexcept:
    """Say whether packets pay. In many dimensions queries must share a long ranking, or a leaf."""
    return (PACKET > 1 and 0 < k < PACKET_K and space.norm != LP
            and space.width <= PACKET_WIDTH and (are_crowded or space.width <= 3 + k))


cdef inline void localise(const Real* values, double origin, float* out) noexcept nogil:
    cdef int v
    if Real is float:
        for v in range(HELPING // WORD_LANES):
            store_words(<int32_t*>out + v * WORD_LANES, as_words(
                subtract_f32(load_singles(values + v * WORD_LANES), fill_singles(<float>origin))
            ))
    else:
        for v in range(HELPING // LANES):
            store(out + v * LANES, subtract(load(values + v * LANES), fill(origin)))


cdef inline Words key_of(const Packet* packet, Py_ssize_t i) noexcept nogil:
    return add32(and_words(as_words(packet.met[i]), fill_words(-MAX_MET)), fill_words(<int32_t>i))


cdef inline void rank_met(PlainTerm* term, Packet* packet, Py_ssize_t first) noexcept nogil:
    """Enter the rows met from first on in the ranking, and lower the limit."""
    cdef Words keys[RANK_STEP]
    cdef Words held, least
    cdef Py_ssize_t i, place, k = packet.k, count = packet.n_met
    for i in range(RANK_STEP):
        packet.met[count + i] = fill_singles(INFINITY)
    while first < count:
        for i in range(RANK_STEP):
            keys[i] = key_of(packet, first + i)
        for place in range(k + 1):
            held = packet.ranking[place]
            for i in range(RANK_STEP):
                least, keys[i] = min32(held, keys[i]), max32(held, keys[i])
                held = least
            packet.ranking[place] = held
        first += RANK_STEP
    cdef Singles gap = as_singles(packet.ranking[k - 1])
    if PlainTerm is Squared:
        gap = root_f32(add_f32(gap, packet.blur))
    gap = multiply_f32(add_f32(gap, packet.slack), packet.stretch)
    packet.limit = grow_score(term, fill_singles(0), gap)


cdef bint score_tray(PlainTerm* term, Packet* packet) noexcept nogil:
    """Score and rank the rows on the tray."""
    cdef Py_ssize_t i, j, row = 0, width = packet.tree.width, size = packet.n_local
    cdef Py_ssize_t first = packet.n_met, count = first
    cdef Singles scores[FAN]
    cdef Singles query, limit = packet.limit
    cdef const float* values  # indexing the tray instead would cost a register for each row
    packet.n_scored += size
    if count + size + FAN > MAX_MET or packet.n_scored > PACKET_ROWS:
        return False
    for i in range(FAN):
        packet.local[0][size + i] = INFINITY
    while row < size:
        clear_scores(scores, FAN)
        for j in range(width):
            query, values = packet.queries[j], &packet.local[j][row]
            for i in range(FAN):
                scores[i] = grow_score(
                    term, scores[i], subtract_f32(query, fill_singles(values[i]))
                )
        for i in range(FAN):
            packet.met[count], packet.met_slots[count] = scores[i], packet.local_slots[row + i]
            count += mask_below(scores[i], limit) != 0
        row += FAN
    packet.n_met, packet.n_local = count, 0
    if count > first:
        rank_met(term, packet, first)
    return True


cdef inline bint meet_leaves(
    PlainTerm* term, const Real* columns, Packet* packet, Py_ssize_t first, uint64_t mask
) noexcept nogil:
    """Put the rows of the masked leaves, counted from the node first, on the tray."""
    cdef const int32_t* starts = packet.tree.starts + (first - packet.tree.n_leaves)
    cdef Py_ssize_t i, j, slot, stop, width = packet.tree.width, stride = packet.tree.stride
    cdef Py_ssize_t size = packet.n_local
    while mask:
        slot, stop = starts[lowest_bit(mask)], starts[lowest_bit(mask) + 1]
        mask &= mask - 1
        while slot < stop:
            for j in range(width):
                localise(columns + j * stride + slot, packet.origin[j], &packet.local[j][size])
            for i in range(HELPING):
                packet.local_slots[size + i] = <int32_t>(slot + i)
            prefetch(packet.tree.ids + slot)
            size, slot = size + min(stop - slot, <Py_ssize_t>HELPING), slot + HELPING
            if size > TRAY - HELPING:
                packet.n_local, size = size, 0
                if not score_tray(term, packet):
                    return False
    packet.n_local = size
    return True


cdef inline unsigned boxes_in_reach(
    PlainTerm* term, Real* tag, Packet* packet, Py_ssize_t group
) noexcept nogil:
    cdef const Real* boxes = box_group(tag, packet.tree, group)
    cdef Py_ssize_t i, j
    cdef Singles scores[FAN]
    cdef unsigned mask = 0
    for j in range(packet.tree.width):
        localise(boxes + 2 * j * FAN, packet.origin[j], packet.ends[j])
    clear_scores(scores, FAN)
    for j in range(packet.tree.width):
        for i in range(FAN):
            scores[i] = grow_score(term, scores[i], gap_to_range(
                packet.queries[j], packet.ends[j][i], packet.ends[j][FAN + i]
            ))
    for i in range(FAN):
        mask |= (mask_below(scores[i], packet.limit) != 0) << i
    return mask


cdef bint meet_group(
    PlainTerm* term, Real* columns, Packet* packet, Py_ssize_t group, unsigned mask
) noexcept nogil:
    """Search those masked nodes of a group that some lane can reach."""
    cdef Py_ssize_t first = group * FAN
    mask &= boxes_in_reach(term, columns, packet, group)
    if 0 <= first - packet.first_home < 64:
        mask &= ~(packet.homes >> (first - packet.first_home))
    if first + FAN > packet.tree.n_leaves:
        return meet_leaves(term, columns, packet, first, mask)
    while mask:
        if not meet_group(term, columns, packet, first + lowest_bit(mask), 0xFF):
            return False
        mask &= mask - 1
    return True


cdef inline bint walk_together(
    PlainTerm* term, Real* columns, Packet* packet, Py_ssize_t node
) noexcept nogil:
    """Search the home leaves, then outwards from one of them."""
    if not (meet_leaves(term, columns, packet, packet.first_home, packet.homes)
            and score_tray(term, packet)):
        return False
    while node > 1:
        if not meet_group(term, columns, packet, node >> 3, siblings_of(node)):
            return False
        node >>= 3
    return score_tray(term, packet) and mask_below(
        packet.limit, fill_singles(INFINITY)
    ) == first_bits(PACKET)


cdef inline bint gather_packet(Real* tag, Packet* packet, Job job) noexcept nogil:
    """Take a whole batch of queries, whose points are set and whose shortlists are restarted."""
    cdef float values[PACKET]
    cdef Py_ssize_t lane, j, home, lowest = PY_SSIZE_T_MAX
    cdef Singles offset = fill_singles(0)
    cdef double stretch = job.shortlists.ruler.stretch
    for lane in range(PACKET):
        lowest = min(lowest, job.leaves[job.shortlists[lane].number])
    packet.first_home, packet.homes = lowest & -FAN, 0
    for lane in range(PACKET):
        home = job.leaves[job.shortlists[lane].number]
        if home - lowest > PACKET_SPAN:
            return False
        packet.homes |= 1ULL << (home - packet.first_home)
    for j in range(packet.tree.width):
        packet.origin[j] = <Real>packet.points[j][0]
        for lane in range(PACKET):
            values[lane] = <float>(packet.points[j][lane] - packet.origin[j])
        packet.queries[j] = load_singles(values)
        offset = grow_score(<Absolute*>NULL, offset, packet.queries[j])
    for lane in range(PACKET):
        values[lane] = <float>job.shortlists[lane].ruler.blur
    packet.blur = load_singles(values)
    for lane in range(PACKET):
        values[lane] = <float>(2 * job.shortlists[lane].ruler.row_slack + PACKET_TINY)
    packet.slack = add_f32(multiply_f32(offset, fill_singles(2 * OFFSET_ERROR)),
                           load_singles(values))
    # A lone query's limit is stretched from score to gap, back again, and as a score.
    packet.stretch = fill_singles(<float>(KEY_STRETCH * stretch * stretch * stretch))
    packet.k, packet.limit = job.shortlists.k, fill_singles(INFINITY)
    packet.n_local = packet.n_met = packet.n_scored = 0
    for j in range(packet.k + 1):
        packet.ranking[j] = as_words(packet.limit)
    return mask_below(packet.slack, fill_singles(PACKET_HUGE)) == first_bits(PACKET)


cdef inline Py_ssize_t pick_winners(Packet* packet, Py_ssize_t* counts) noexcept nogil:
    """List each lane's rows within its limit. Return the longest count, or 0 to give up."""
    cdef const int32_t* keys = <int32_t*>packet.ranking
    cdef Py_ssize_t i, lane, k = packet.k, most = k
    cdef unsigned close
    for i in range(k):
        for lane in range(PACKET):
            packet.winners[i][lane] = packet.met_slots[
                read_word(keys + i * PACKET + lane) & (MAX_MET - 1)
            ]
    for lane in range(PACKET):
        counts[lane] = k
    if not mask_below(as_singles(packet.ranking[k]), packet.limit):
        return k
    for i in range(packet.n_met):  # more rows than the ranking holds may tie for the k-th place
        close = mask_below(packet.met[i], packet.limit) & mask_greater(
            key_of(packet, i), packet.ranking[k - 1]
        )
        while close:
            lane, close = lowest_bit(close), close & (close - 1)
            if counts[lane] == MAX_WINNERS:
                return 0
            packet.winners[counts[lane]][lane] = packet.met_slots[i]
            counts[lane] += 1
            most = max(counts[lane], most)
    return most


cdef inline void offer_winners(
    PlainTerm* term, const Real* columns, Packet* packet, Job job, Py_ssize_t count
) noexcept nogil:
    """Score the winners in float64, as a lone query would, and put them on the shortlists."""
    cdef const Layout* tree = packet.tree
    cdef double scores[MAX_WINNERS][PACKET]
    cdef Py_ssize_t i, j, v, lane
    cdef Sums sums
    cdef Pairs pairs
    for i in range(count):
        for v in range(PACKET // LANES):
            sums.main = sums.divisor = fill(0)
            for j in range(tree.width):
                accumulate(term, &sums,
                           gather(columns + j * tree.stride, &packet.winners[i][v * LANES]),
                           load(&packet.points[j][v * LANES]), NULL, j)
            store(&scores[i][v * LANES], sums.main)
    for lane in range(PACKET):
        pairs = job.shortlists[lane].pairs
        for i in range(count):
            put(pairs, i, scores[i][lane], tree.ids[packet.winners[i][lane]])


cdef inline bint answer_together(
    PlainTerm* term, Real* columns, Packet* packet, Job job
) noexcept nogil:
    cdef Py_ssize_t counts[PACKET]
    cdef Py_ssize_t lane, most, middle = job.leaves[job.shortlists[PACKET // 2].number]
    if not (gather_packet(columns, packet, job) and walk_together(term, columns, packet, middle)):
        return False
    most = pick_winners(packet, counts)
    if most == 0:
        return False
    offer_winners(term, columns, packet, job, most)
    for lane in range(PACKET):
        job.shortlists[lane].count = counts[lane]
    return True


cdef bint search_packet(Real* columns, Norm norm, Packet* packet, Job job) noexcept nogil:
    """Fill a batch's shortlists, which have room for MAX_WINNERS, or leave them empty."""
    if norm == L2:
        return answer_together(<Squared*>NULL, columns, packet, job)
    if norm == L1:
        return answer_together(<Absolute*>NULL, columns, packet, job)
    return answer_together(<Largest*>NULL, columns, packet, job)
