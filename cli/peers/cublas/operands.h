/* The matrix product that stands beside a forward convolution, on operands of its own. */
#ifndef CVK_CLI_PEERS_CUBLAS_OPERANDS_H
#define CVK_CLI_PEERS_CUBLAS_OPERANDS_H

#include "cuda/gpu.h"

enum { FILTERS, WINDOWS, SIDES };

/* Each side is a batch of matrices whose rows hold `depth` contiguous elements. Either side may lead: its rows are then
 * the contiguous axis of the result. Both contiguous axes are padded to 16 bytes, as the quickest kernels want. */
typedef struct {
    int32_t operand_type, result_type, sets;
    int64_t batch, depth, rows[SIDES], padded_rows[SIDES];
    uint64_t side_bytes[SIDES], result_bytes; /* of one set */
    char *memory;                             /* every set's operands, then every set's result; NULL until filled */
    double *values;                           /* that the operands repeat */
} operands;

/* `o` starts as zeros, and needs destroy_operands even on failure. */
cvk_status size_operands(const peer_shape *shape, operands *o);
cvk_status fill_operands(operands *o);
void destroy_operands(const operands *o);

const void *side_memory(const operands *o, int32_t set, int side);
void *result_memory(const operands *o, int32_t set);

/* Compares a sample of the set's results with sums on the host. CVK_FAILED if one is wrong. */
cvk_status verify_results(const operands *o, int32_t set, int leader);

#endif
