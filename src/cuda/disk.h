/* Compiled code on disk. The folder only saves time, so nothing here fails: trouble leaves a note. */
#ifndef CVK_CUDA_DISK_H
#define CVK_CUDA_DISK_H

#include <limits.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "core/error.h"
#include "cuda/nvrtc.h"

/* Threads may share it, and processes its folder. */
typedef struct {
    char folder[PATH_MAX]; /* "" keeps nothing */
    int64_t most_bytes;
    atomic_bool has_trouble, has_note;
    char note[CVK_MESSAGE_BYTES];
} cvk_disk;

/* `cache_dir` leaves room for a folder's name. Creates nothing yet. */
void cvk_disk_open(cvk_disk *disk, const char *cache_dir);

bool cvk_disk_read(cvk_disk *disk, uint64_t key, cvk_bytes *code);
void cvk_disk_write(cvk_disk *disk, uint64_t key, const cvk_bytes *code);

/* The first trouble so far, or "". */
const char *cvk_disk_note(const cvk_disk *disk);

#endif
