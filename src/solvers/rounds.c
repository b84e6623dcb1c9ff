/* Runs a plan on equal parts of the batch, one after another, where the whole batch takes too much workspace or has
 * more pixels than a kernel can count. Backward-filter takes halves of its groups instead. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "core/arithmetic.h"
#include "core/types.h"
#include "solvers/solvers.h"

enum { MOST_ROUNDS = 1 << 16, MOST_EXCESS = 8 };

/* A matrix of windows this large already hides the cost of a round's launches. */
static const double ample_matrix_bytes = 0x1p28;

/* The fewest rounds, from `least` on, that divide the batch; 0 if there are none. */
static int64_t next_count(int64_t batch, int64_t least) {
    for (int64_t count = least; count <= cvk_min(batch, MOST_ROUNDS); count++)
        if (batch % count == 0) return count;
    return 0;
}

static int64_t first_count(const cvk_draft *draft, const cvk_task *task) {
    if (draft->family->handling != CVK_UNFOLDS || task->correlates) return 1;
    const bool backwards = task->operation == CVK_BACKWARD_DATA;
    const cvk_conv forward = backwards ? cvk_transposed(&task->conv) : task->conv;
    const int32_t type = backwards ? cvk_sum_type(forward.in.place.type) : forward.in.place.type;
    const double wanted = cvk_window_entries(&forward) * (double)cvk_type_bytes(type) / ample_matrix_bytes;
    const int64_t least = (int64_t)fmin(ceil(wanted), (double)forward.n), count = next_count(forward.n, least);
    return count && count <= MOST_EXCESS * least ? count : 1;
}

/* Returns the bytes, and leaves the place only the alignment that every round has. */
static int64_t step_by(cvk_place *place, int64_t elements) {
    cvk_place next = *place;
    cvk_advance(&next, elements);
    place->alignment = next.alignment;
    return next.offset - place->offset;
}

static int64_t step_over(cvk_view *view, int64_t images) { return step_by(&view->place, images * view->outer); }

static void solve_part(cvk_draft draft, cvk_task task, int64_t count) {
    if (count > 1) {
        task.conv.n /= count;
        draft.rounds =
            (cvk_rounds){count, step_over(&task.conv.in, task.conv.n), step_over(&task.conv.out, task.conv.n), 0, 0};
        if (task.filter_per_sample) draft.rounds.b_bytes = step_by(&task.conv.filter.place, task.filter_per_sample);
        cvk_tidy_views(&task.conv);
        cvk_note(&draft, "rounds%" PRId64, count);
    }
    cvk_solve_blocks(draft, &task);
}

/* Copies of x and dy alone fill a default workspace, and leave no room for partial sums. Groups need no adding up. */
static void solve_half_of_the_groups(cvk_draft draft, cvk_task task) {
    cvk_conv *conv = &task.conv;
    const bool has_blocks = task.blocks[CVK_IN].lanes || task.blocks[CVK_FILTER].lanes || task.blocks[CVK_OUT].lanes;
    if (conv->groups % 2 || task.bias_type || has_blocks || draft.family->handling != CVK_MULTIPLIES ||
        draft.family->uses_atomics)
        return;
    conv->groups /= 2;
    draft.rounds = (cvk_rounds){.count = 2,
                                .a_bytes = step_by(&conv->in.place, conv->groups * conv->in.group),
                                .b_bytes = step_by(&conv->out.place, conv->groups * conv->out.group),
                                .out_bytes = step_by(&conv->filter.place, conv->groups * conv->filter.group)};
    cvk_tidy_views(conv);
    cvk_note(&draft, "rounds2");
    cvk_solve_blocks(draft, &task);
}

/* A wish for a certain kernel is not met by a smaller batch that happens to suit it. */
static bool could_help(const cvk_search *search) {
    if (search->options.recipe) return strstr(search->options.recipe, "rounds");
    return cvk_workspace_limit(search) && (search->any_kernel_matched || !search->any_kernel);
}

void cvk_solve_in_rounds(cvk_draft draft, const cvk_task *task) {
    const cvk_search *search = draft.search;
    const int64_t fitting = search->fitting;
    /* A filter's gradient would have to add up over the rounds. */
    const bool divides = task->operation == CVK_FORWARD || task->operation == CVK_BACKWARD_DATA;
    int64_t count = task->filter_per_sample ? task->conv.n : first_count(&draft, task);
    do {
        solve_part(draft, *task, count);
        if (task->correlates && (search->least_workspace || search->options.recipe) && could_help(search))
            solve_half_of_the_groups(draft, *task);
        if (!divides || search->fitting > fitting || !could_help(search)) return;
        count = next_count(task->conv.n, 2 * count);
    } while (count);
}
