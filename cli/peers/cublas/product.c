#include "product.h"

cvk_status check_cublas(cublasStatus_t status, const char *call) {
    if (status == CUBLAS_STATUS_SUCCESS) return CVK_OK;
    return PEER_FAIL(CVK_UNSUPPORTED, "%s: %s: %s", call, cublasGetStatusName(status), cublasGetStatusString(status));
}

static cudaDataType_t element_type(int32_t type) {
    switch (type) {
    case CVK_F16: return CUDA_R_16F;
    case CVK_BF16: return CUDA_R_16BF;
    case CVK_F64: return CUDA_R_64F;
    case CVK_I8: return CUDA_R_8I;
    case CVK_I32: return CUDA_R_32I;
    default: return CUDA_R_32F;
    }
}

typedef struct {
    cublasComputeType_t sums;
    cudaDataType_t factors;
    const void *one;
} arithmetic;

static arithmetic arithmetic_of(int32_t operand_type) {
    static const int32_t integer_one = 1;
    static const float narrow_one = 1;
    static const double wide_one = 1;
    switch (operand_type) {
    case CVK_I8: return (arithmetic){CUBLAS_COMPUTE_32I, CUDA_R_32I, &integer_one};
    case CVK_F64: return (arithmetic){CUBLAS_COMPUTE_64F, CUDA_R_64F, &wide_one};
    case CVK_TF32: return (arithmetic){CUBLAS_COMPUTE_32F_FAST_TF32, CUDA_R_32F, &narrow_one};
    default: return (arithmetic){CUBLAS_COMPUTE_32F, CUDA_R_32F, &narrow_one};
    }
}

/* Column-major, and a column is as long as the leading dimension. */
typedef struct {
    cudaDataType_t type;
    int rows, columns;
    int64_t stride;
} matrix;

/* A, B and C of C = transpose(A) * B. */
static void describe_matrices(const product *p, matrix m[3]) {
    const operands *o = p->operands;
    const cudaDataType_t type = element_type(o->operand_type);
    const int64_t leading = o->padded_rows[p->leader], other = o->padded_rows[!p->leader];
    const int columns = (int)o->rows[!p->leader];
    m[0] = (matrix){type, (int)o->depth, (int)leading, o->depth * leading};
    m[1] = (matrix){type, (int)o->depth, columns, o->depth * other};
    m[2] = (matrix){element_type(o->result_type), (int)leading, columns, leading * other};
}

static cvk_status make_layout(const matrix *m, int32_t batch, cublasLtMatrixLayout_t *made) {
    PEER_TRY(CALL_CUBLAS(cublasLtMatrixLayoutCreate, made, m->type, m->rows, m->columns, m->rows));
    PEER_TRY(
        CALL_CUBLAS(cublasLtMatrixLayoutSetAttribute, *made, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, &batch, sizeof batch));
    return CALL_CUBLAS(cublasLtMatrixLayoutSetAttribute, *made, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, &m->stride,
                       sizeof m->stride);
}

cvk_status list_algorithms(product *p) {
    PEER_TRY(select_device(&p->library->gpu));
    const arithmetic a = arithmetic_of(p->operands->operand_type);
    PEER_TRY(CALL_CUBLAS(cublasLtMatmulDescCreate, &p->description, a.sums, a.factors));
    const int32_t transposed = CUBLAS_OP_T;
    PEER_TRY(CALL_CUBLAS(cublasLtMatmulDescSetAttribute, p->description, CUBLASLT_MATMUL_DESC_TRANSA, &transposed,
                         sizeof transposed));
    matrix m[3];
    describe_matrices(p, m);
    for (int i = 0; i < 3; i++) PEER_TRY(make_layout(&m[i], (int32_t)p->operands->batch, &p->layouts[i]));
    const uint64_t bytes = WORKSPACE_BYTES;
    PEER_TRY(CALL_CUBLAS(cublasLtMatmulPreferenceCreate, &p->preference));
    PEER_TRY(CALL_CUBLAS(cublasLtMatmulPreferenceSetAttribute, p->preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES,
                         &bytes, sizeof bytes));
    const cublasStatus_t status = cublasLtMatmulAlgoGetHeuristic(
        p->library->lt, p->description, p->layouts[0], p->layouts[1], p->layouts[2], p->layouts[2], p->preference,
        MAX_ALGORITHMS, p->algorithms, &p->algorithm_count);
    if (status != CUBLAS_STATUS_SUCCESS) p->algorithm_count = 0;
    return status == CUBLAS_STATUS_NOT_SUPPORTED ? CVK_OK : check_cublas(status, "cublasLtMatmulAlgoGetHeuristic");
}

void destroy_product(const product *p) {
    if (p->preference) cublasLtMatmulPreferenceDestroy(p->preference);
    for (int i = 0; i < 3; i++)
        if (p->layouts[i]) cublasLtMatrixLayoutDestroy(p->layouts[i]);
    if (p->description) cublasLtMatmulDescDestroy(p->description);
}

cvk_status multiply(const product *p, const product_call *call) {
    static const double zero = 0; /* in any type */
    const library *l = p->library;
    const operands *o = p->operands;
    const arithmetic math = arithmetic_of(o->operand_type);
    const void *a = side_memory(o, call->set, p->leader), *b = side_memory(o, call->set, !p->leader);
    void *c = result_memory(o, call->set);
    PEER_TRY(select_device(&l->gpu));
    if (call->algorithm)
        return CALL_CUBLAS(cublasLtMatmul, l->lt, p->description, math.one, a, p->layouts[0], b, p->layouts[1], &zero,
                           c, p->layouts[2], c, p->layouts[2], &call->algorithm->algo, call->workspace,
                           call->algorithm->workspaceSize, call->stream);
    matrix m[3];
    describe_matrices(p, m);
    PEER_TRY(CALL_CUBLAS(cublasSetStream, l->handle, call->stream)); /* which forgets the workspace */
    PEER_TRY(CALL_CUBLAS(cublasSetWorkspace, l->handle, call->workspace, WORKSPACE_BYTES));
    return CALL_CUBLAS(cublasGemmStridedBatchedEx, l->handle, CUBLAS_OP_T, CUBLAS_OP_N, m[2].rows, m[2].columns,
                       m[0].rows, math.one, a, m[0].type, m[0].rows, m[0].stride, b, m[1].type, m[1].rows, m[1].stride,
                       &zero, c, m[2].type, m[2].rows, m[2].stride, (int)o->batch, math.sums, CUBLAS_GEMM_DEFAULT);
}
