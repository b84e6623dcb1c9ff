/* FNV-1a, for the keys and checksums of compiled code. */
#ifndef CVK_CUDA_HASH_H
#define CVK_CUDA_HASH_H

#include <stddef.h>
#include <stdint.h>

#define CVK_HASH_START UINT64_C(0xCBF29CE484222325)

static inline uint64_t cvk_hash_bytes(uint64_t hash, const void *bytes, size_t size) {
    for (size_t i = 0; i < size; i++) hash = (hash ^ ((const unsigned char *)bytes)[i]) * 0x100000001B3U;
    return hash;
}

#endif
