/* The kernel of table.cu. */
#include "cuda/choice/matrix.h"

static void list(const cvk_listing *listing, const cvk_primitive *primitive) {
    (void)primitive;
    cvk_list_kernel(listing, &(cvk_kernel){"table", .seconds = 0.6 * CVK_LAUNCH_SECONDS}, "", 0);
}

static void configure(const cvk_gpu *gpu, const cvk_step *step, const void *chosen, cvk_program *program,
                      cvk_launch *launch) {
    (void)chosen;
    const cvk_tile any_tile = {64, 64, CVK_DEEPEST_STEP};
    cvk_product product;
    cvk_describe_product(&step->primitive, &product);
    cvk_define_tile(program, &product, any_tile);
    cvk_define(program, "GATHER", true);
    cvk_define(program, "PADDED_AXES", 0);
    cvk_define(program, "THREADS", CVK_DEEPEST_STEP);
    cvk_fill_matrix_arguments(launch, &product, any_tile, 1);
    launch->blocks[0] = (unsigned)(cvk_table_length(&product) / CVK_DEEPEST_STEP);
    launch->blocks[1] = (unsigned)product.phases;
    launch->threads = CVK_DEEPEST_STEP;
    launch->starts_early = cvk_may_start_early(gpu, step);
}

const cvk_kernel_source cvk_table_source = {"table", CVK_TABLE_KINDS, list, configure};
