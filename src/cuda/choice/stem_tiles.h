/* The tiles of the stem kernels, and their times. */
#ifndef CVK_CUDA_CHOICE_STEM_TILES_H
#define CVK_CUDA_CHOICE_STEM_TILES_H

#include "cuda/choice/stem_patch.h"

/* What a kernel asks of an SM, with its warps shared out and for a given tile. */
typedef struct {
    int64_t registers;                       /* of a thread: enough that nothing spills */
    int64_t stage_bytes, other_bytes;        /* shared memory in the ring and beside it */
    int64_t turn_pixels;                     /* that the block takes at a time */
    double products, accesses, instructions; /* of a warp's turn; an access is a clock of the shared memory */
    double copied_pieces, waited_pieces;     /* of a tile beyond its patch, by cp.async and through registers */
    double fixed_clocks;                     /* before the first tile and after the last */
} cvk_stem_needs;

typedef struct {
    const char *name;
    int32_t unit; /* of a tile's width */
    cvk_stem_needs (*needs)(const cvk_stem *stem, const cvk_stem_choice *choice);
    bool correlates; /* then an SM has one block, whose last use of the ring's memory is for `other_bytes` */
} cvk_stem_kind;

/* How many clocks one load of a word takes, where each quad reads `quad_bytes` from its offset on. */
double cvk_stem_bank_turns(const int64_t offsets[8], int64_t quad_bytes);

int64_t cvk_stem_shared_bytes(const cvk_stem_kind *kind, const cvk_stem *stem, const cvk_stem_choice *choice);

/* Lists the two quickest tiles for a choice that has its warps. */
void cvk_list_stem_tiles(const cvk_listing *listing, const cvk_stem_kind *kind, const cvk_stem *stem,
                         cvk_stem_choice warps);

#endif
