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

typedef enum { EACH_SETTING, EACH_PAIR, EVERY_PROGRAM } sample_size;

/* Visits each distinct program that was offered, or else a sample. For each file and architecture that has each value
 * of each macro, or else every tile and each pair of the other values, always where the fewest registers are left. */
void sample_choose(sample_size size, void (*visit)(const sampled_program *chosen));

#endif
