/* Depthwise layers on the matrix units. */
#include "kinds.h"

#define BANDED "implicit_gemm/banded_"
#define COPIED BANDED "!(*_tma*)"
#define BOXED BANDED "*_tma*"

/* Sizes are pairs, down and across. */
#define DEPTHWISE(batch, channels, ...)                                                                                \
    {                                                                                                                  \
        .size = sizeof(cvk_problem), .rank = 2, .n = (batch), .c = (channels), .k = (channels), .groups = (channels),  \
        __VA_ARGS__                                                                                                    \
    }
#define PADDED(down, across) .pad_begin = {down, across}, .pad_end = {down, across}

static const test_case cases[] = {
    {"mostly padding",
     DEPTHWISE(5, 8, .input = {7, 14}, .filter = {13, 27}, PADDED(6, 13), .x.type = CVK_F16),
     {BOXED}},
    {"odd rows",
     DEPTHWISE(2, 3, DATA, .input = {37, 21}, .filter = {9, 7}, PADDED(4, 2), .x = {CVK_BF16, .layout = CVK_NCHW}),
     {COPIED}},
    {"tiles of one unpadded channel",
     DEPTHWISE(1, 1, .input = {70, 100}, .filter = {5, 21}, .x.type = CVK_F16),
     {COPIED}},
    {"an epilogue on whole sectors",
     DEPTHWISE(9, 40, FUSED, .input = {9, 20}, .filter = {5, 5}, PADDED(2, 2), .x.type = CVK_BF16),
     {BANDED "*_c16"}},
    {"gradient",
     DEPTHWISE(19, 8, FILTER, .input = {7, 14}, .filter = {19, 17}, PADDED(9, 8), .x.type = CVK_F16),
     {BANDED "*_tma_parts*"}},
    {"gradient of planes",
     DEPTHWISE(3, 3, FILTER, .input = {21, 72}, .filter = {7, 11}, PADDED(3, 4), .x = {CVK_BF16, .layout = CVK_NCHW}),
     {BANDED WHOLE}},
};

int main(int argc, char **argv) { return check_kinds(cases, CVK_COUNT(cases), argc, argv); }
