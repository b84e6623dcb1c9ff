/* Picks, from thousands of programs, the few hundred that are likeliest to spill. */
#ifndef CVK_TESTS_CUDA_SAMPLE_H
#define CVK_TESTS_CUDA_SAMPLE_H

#include "described.h"

typedef struct {
    cvk_program program;
    int architecture;
    char kernel[CVK_KERNEL_NAME_BYTES];
} sampled_program;

void sample_offer(const described_step *seen, int architecture);

/* Visits each distinct program that was offered, or else a sample. For each file and architecture the sample has every
 * tile, and every pair of the other macros' values on the tile that leaves it the fewest registers. */
void sample_choose(bool every_program, void (*visit)(const sampled_program *chosen));

#endif
