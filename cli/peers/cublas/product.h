/* One batched product in cuBLAS's two APIs, with the first operand transposed. */
#ifndef CVK_CLI_PEERS_CUBLAS_PRODUCT_H
#define CVK_CLI_PEERS_CUBLAS_PRODUCT_H

#include <cublasLt.h>
#include <cublas_v2.h>

#include "operands.h"

enum { WORKSPACE_BYTES = 32 << 20, MAX_ALGORITHMS = 16 }; /* the workspace that NVIDIA recommends since Hopper */

typedef struct {
    gpu gpu;
    cublasHandle_t handle;
    cublasLtHandle_t lt;
} library;

/* Whatever cuBLAS refuses is CVK_UNSUPPORTED, with the call and its status. */
cvk_status check_cublas(cublasStatus_t status, const char *call);
#define CALL_CUBLAS(function, ...) check_cublas(function(__VA_ARGS__), #function)

/* Starts as zeros but for the first three fields. */
typedef struct {
    const library *library;
    const operands *operands;
    int leader;
    cublasLtMatmulDesc_t description;
    cublasLtMatrixLayout_t layouts[3];
    cublasLtMatmulPreference_t preference;
    cublasLtMatmulHeuristicResult_t algorithms[MAX_ALGORITHMS];
    int algorithm_count;
} product;

/* Fills in cuBLASLt's heuristic list, which may be empty. */
cvk_status list_algorithms(product *p);
void destroy_product(const product *p);

typedef struct {
    const cublasLtMatmulHeuristicResult_t *algorithm; /* NULL is cublasGemmStridedBatchedEx */
    int32_t set;
    void *workspace;
    cudaStream_t stream;
} product_call;

cvk_status multiply(const product *p, const product_call *call);

#endif
