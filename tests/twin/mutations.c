/* The twin can fail: each row plants one fault in a kernel's source, and the check that passed must then catch it. */
#include "core/arithmetic.h"
#include "expect.h"
#include "recipes.h"

typedef struct {
    const char *fault, *mutation;
    const cvk_problem *problem;
    const char *kind;
    const char *report; /* part of the note */
} planted;

static const cvk_problem many_tiles = SAME_2D(6, 64, 40, 17, 3, .x.type = CVK_F16),
                         one_tile = SAME_2D(1, 128, 48, 7, 3, .x.type = CVK_F16),
                         odd = SAME_2D(1, 8, 13, 9, 3, .x.type = CVK_F16),
                         floats = SAME_2D(1, 12, 40, 9, 3, .x.type = CVK_F32),
                         fused = SAME_2D(3, 64, 40, 12, 1, .features = CVK_RESIDUAL, .x.type = CVK_F16),
                         transposed = SAME_2D(2, 72, 70, 9, 1, .x = {CVK_F16, .layout = CVK_NCHW}),
                         strided_data = SAME_2D(2, 16, 24, 9, 3, .stride = {2, 2}, .x.type = CVK_F16,
                                                .operation = CVK_BACKWARD_DATA),
                         filter = SAME_2D(3, 16, 24, 9, 3, .x.type = CVK_F16, .operation = CVK_BACKWARD_FILTER);

#define MMA "implicit_gemm/general_mma_*"
#define FMA "implicit_gemm/general_fma_64x64_w4"
#define STAGED "implicit_gemm/hopper_tma_64x+([0-9x])"
#define SPLIT "implicit_gemm/hopper_tma_*_split*"
#define GATHER "implicit_gemm/hopper_gather_*"
#define WRONG "exact:"
#define POISON "poisoned memory was read"

static const planted rows[] = {
    {"no bounds check on loads", "entries.cuh|inside &=|const bool unused =", &odd, MMA, POISON},
    {"no bounds check on stores", "epilogue.cuh|valid[half] = row < args.rows|valid[half] = true", &odd, MMA, WRONG},
    {"no bounds check in the stencil", "common.cuh|(u64)coordinate < (u64)extent|true", &odd, "direct/*", POISON},
    {"a wild load", "gather_contract.cuh|(const operand *)args.at.a|(const operand *)4096", &odd, MMA,
     "every allocation"},
    {"a misaligned store", "epilogue.cuh|(rows[0] + column) = eight|(rows[0] + column + 1) = eight", &one_tile, SPLIT,
     "not aligned"},
    {"a ring past shared memory", "general.cu|ahead % STAGES|ahead", &many_tiles, MMA, "of shared memory"},
    {"no block barrier", "general.cu|sync_block();|", &many_tiles, MMA, POISON},
    {"no barrier in a transpose", "transpose.cu|<0>();\n    sync_block();|<0>();", &transposed, "copy_xy/" MMA, POISON},
    {"a short wait for copies", "general.cu|<STAGES - 2>|<STAGES - 1>", &many_tiles, MMA, POISON},
    {"an arrival before the copies", "hopper_loaders.cuh|barrier_arrive_after_copies|barrier_arrive", &many_tiles,
     GATHER, POISON},
    {"a stage handed back early", "hopper.cu|wgmma_wait<1>|wgmma_wait<2>", &many_tiles, STAGED, POISON},
    {"a stage never handed back", "hopper.cu|pin(sums[slab][i]);\n    hand_back(in_use);|pin(sums[slab][i]);",
     &many_tiles, STAGED, "deadlock"},
    {"no wait for a full stage", "hopper.cu|ring.wait_until_full();|", &many_tiles, STAGED, "cuLaunchKernelEx"},
    {"no wait for a tensor store", "hopper_epilogues.cuh|lap ^= 1;\n        wait_for_store_reads<0>();|", &many_tiles,
     STAGED, WRONG},
    {"no cluster barrier", "hopper_epilogues.cuh|sync_cluster();|", &one_tile, SPLIT, "before the cluster has met"},
    {"no bounds check on a phase", "epilogue.cuh|place.at[axis] < work.outputs[axis]|true", &strided_data, STAGED,
     "guards:"},
    {"no bounds check on the last pixels",
     "gather_correlate.cuh|pixels_left = args.reduction - first_pixel|pixels_left = TILE_K", &filter, MMA, POISON},
    {"no barrier before the sums are staged", "fma.cu|allow_next_launch();\n    sync_block();|", &floats, FMA, WRONG},
    {"no bounds check on a patch", "winograd.cu|c < args.c ? inside : 0|0xFFFF", &floats, "winograd/*", POISON},
    {"a residual shared with the tile before", "epilogue.cuh|first >= work.shared_rows|true", &fused,
     "implicit_gemm/hopper_tma_128x+([0-9x])", WRONG},
    {"no wait for the residual", "hopper_epilogues.cuh|if (HAS_RESIDUAL) barrier_wait|if (false) barrier_wait", &fused,
     STAGED, ""},
    {"a NaN left where dy overhangs", "halo_correlate_store.cuh|has_nan && square|false && square", &filter,
     "implicit_gemm/halo_correlate_!(*_split*)", "a NaN or infinity"},
    {"a text that is not there", "general.cu|no such text|", &odd, MMA, "does not hold 'no such text'"},
};

static check_result check_with(const planted *row, const char *mutation) {
    setenv("CONVKIT_TWIN_MUTATION", mutation, true);
    cvk_context *context = open_twin();
    const check_result result = check_recipes(context, row->problem, row->kind, 1);
    cvk_context_destroy(context);
    return result;
}

int main(void) {
    for (const planted *row = rows; row < rows + CVK_COUNT(rows); row++) {
        puts(row->fault);
        const check_result sound = check_with(row, ""), broken = check_with(row, row->mutation);
        printf("  %s\n", broken.note);
        EXPECT(sound.status == CHECK_OK, "without %s: %s", row->fault, sound.note);
        EXPECT(broken.status != CHECK_OK && strstr(broken.note, row->report), "%s gave \"%s\"", row->fault,
               broken.note);
    }
    return test_result();
}
