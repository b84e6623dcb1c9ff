/* Moves runs of neighbouring elements between global and shared memory in aligned chunks of 16 bytes, wherever a run
 * starts and ends. For that, its place in shared memory is misaligned just as its place in global memory is. */
#pragma once

#include "common.cuh"

typedef vector<u32, 4> chunk;

DEVICE int misalignment(const void *address) { return (int)((u64)address & 15); }

/* Chunk `index` of a run. It may bring up to 15 bytes from before the run along, and brings zeros for what follows. */
DEVICE void load_chunk(u32 to, const void *from, int bytes, int index) {
    const int at = 16 * index - misalignment(from);
    if (at < bytes) copy_start_async(to + at, (const char *)from + at, smaller(bytes - at, 16));
}

/* A run of up to CHUNKS chunks that LANES threads share. Its ragged end is dealt with apart, so that a whole chunk
 * costs just a comparison and the access. */
template <int LANES, int CHUNKS> DEVICE void load_run(u32 to, const void *from, int bytes, int lane) {
    const int first = 16 * lane - misalignment(from), end = misalignment(from) + bytes;
    const char *own = (const char *)from + first;
#pragma unroll
    for (int at = 0; at < 16 * CHUNKS; at += 16 * LANES)
        if (at + 16 <= bytes - first) copy_async<16>(to + first + at, own + at, true);
    if (end % 16 && !lane) load_chunk(to, from, bytes, end / 16);
}

/* The bytes of a run before its first whole chunk. */
DEVICE int head_bytes(const void *start, int bytes) { return smaller(-misalignment(start) & 15, bytes); }

DEVICE void store_whole_chunk(char *to, u32 from, int bytes, int at) {
    if (at + 16 <= bytes) *(chunk *)(to + at) = load_shared<chunk>(from + at);
}

/* What lies before the whole chunks, or after them, in pieces that grow with the alignment and then shrink. */
DEVICE void store_ragged_end(void *to, u32 from, int bytes, bool is_tail) {
    const int head = head_bytes(to, bytes), end = is_tail ? bytes : head;
    int at = is_tail ? bytes - ((bytes - head) & 15) : 0;
    if (at == end) return;
    const auto store = [&](auto piece, bool wanted) {
        typedef decltype(piece) T;
        if (!wanted || at + (int)sizeof(T) > end) return;
        *(T *)((char *)to + at) = load_shared<T>(from + at);
        at += sizeof(T);
    };
    store((unsigned short)0, (from + at) & 2);
    store(u32{}, (from + at) & 4);
    store(u64{}, true);
    store(u32{}, true);
    store((unsigned short)0, true);
}

template <int LANES, int CHUNKS> DEVICE void store_run(void *to, u32 from, int bytes, int lane) {
    const int first = head_bytes(to, bytes) + 16 * lane;
#pragma unroll
    for (int at = 0; at < 16 * CHUNKS; at += 16 * LANES)
        store_whole_chunk((char *)to + first, from + first, bytes - first, at);
    if (lane < 2) store_ragged_end(to, from, bytes, lane);
}
