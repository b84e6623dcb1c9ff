/* Fills the table of a TABULATED kernel, with a thread for each entry. The grid's y is the phase. */
#include "entries.cuh"

KERNEL(THREADS, 1) cvk_table(PARAMETER arguments given) {
    const arguments &args = resolve(given);
    const tile work = locate_tile(args, given.residues, 0, block_y());
    const int index = block_x() * THREADS + thread_index();
    allow_next_launch();
    wait_for_last_launch();
    ((entry *)args.at.result)[(i64)work.phase * args.table_length + index] =
        work_out_reduction_entry(args, work, index);
}
