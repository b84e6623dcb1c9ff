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

/* Writes nothing outside the run. */
template <class T> DEVICE void store_chunk(T *to, u32 from, int bytes, int index) {
    const int at = 16 * index - misalignment(to);
    if (at >= 0 && at + 16 <= bytes) {
        *(chunk *)((char *)to + at) = load_shared<chunk>(from + at);
        return;
    }
#pragma unroll 1
    for (int byte = at < 0 ? 0 : at; byte < smaller(at + 16, bytes); byte += sizeof(T))
        *(T *)((char *)to + byte) = load_shared<T>(from + byte);
}
