/* Copies operands to or from dense channels-last tensors of a type that the back end multiplies. A copy costs a pass
 * over memory and often buys a much faster kernel, so each choice of operands is offered and the estimates decide. */
#include "core/arithmetic.h"
#include "core/phases.h"
#include "core/types.h"
#include "solvers/solvers.h"

typedef struct {
    int copies; /* a bit for each operand */
    int32_t types[CVK_OPERANDS];
    int64_t channels; /* of `in` and `filter`, which zeros may lengthen */
} adaptation;

static bool is_native(const cvk_backend *backend, const cvk_task *task, int32_t type) {
    const bool is_plain = !task->correlates && !cvk_is_upsampled(&task->conv) && cvk_volume(task->conv.taps);
    return (backend->contract_types | (is_plain ? backend->plain_contract_types : 0)) >> type & 1;
}

static int32_t favourite_type(const cvk_draft *draft, const cvk_task *task, cvk_operand operand, int32_t type) {
    const cvk_backend *backend = draft->search->backend;
    const int32_t product = cvk_product_type(&task->conv, task->correlates), sum = cvk_sum_type(product);
    if (draft->family->handling == CVK_TRANSFORMS) return type;
    if (operand != cvk_result_of(task)) return is_native(backend, task, product) && product != sum ? type : sum;
    /* A sum that is still to be added to the old gradient must not be rounded yet. */
    return is_native(backend, task, type) && cvk_sum_type(type) == sum && !task->accumulates ? type : sum;
}

static bool is_awkward(const cvk_backend *backend, const cvk_view *view, int32_t type) {
    return view->place.type != type || view->channel != 1 || view->place.alignment < backend->vector_bytes;
}

/* A whole number of vectors, or for a few channels, as in a stem, the next power of two. */
static int64_t padded_channels(const cvk_backend *backend, int64_t channels, int32_t type) {
    const int64_t per_vector = backend->vector_bytes / cvk_type_bytes(type);
    int64_t unit = 1;
    while (unit < per_vector && unit < channels) unit *= 2;
    return cvk_round_up(channels, unit);
}

static void apply(cvk_draft draft, const cvk_task *task, const adaptation *how) {
    cvk_task adapted = *task;
    adapted.conv.c = how->channels;
    /* The recipe names the operands as the forward pass would, which in backward-data makes dy the x. */
    char copied[CVK_OPERANDS + 1] = "", *next = copied;
    for (cvk_operand operand = CVK_IN; operand < CVK_OPERANDS; operand++) {
        if (!(how->copies >> operand & 1)) continue;
        cvk_stage(&draft, &adapted, operand, how->types[operand], task->conv.c);
        *next++ = "xwy"[operand];
    }
    if (how->copies) cvk_note(&draft, how->channels > task->conv.c ? "pad_%s" : "copy_%s", copied);
    cvk_note(&draft, "%s", draft.family_name);
    draft.family->solve(draft, &adapted);
}

void cvk_adapt(cvk_draft draft, const cvk_task *task) {
    const cvk_backend *backend = draft.search->backend;
    const cvk_handling handling = draft.family->handling;
    const int lengthened = 1 << CVK_IN | 1 << CVK_FILTER;
    cvk_conv conv = task->conv;
    adaptation how = {0};
    int awkward = (task->accumulates || (task->correlates && cvk_window_pitch(&conv, false) != conv.filter.channel))
                  << CVK_FILTER;
    for (cvk_operand operand = CVK_IN; operand < CVK_OPERANDS; operand++) {
        const cvk_view *view = cvk_view_of(&conv, operand);
        how.types[operand] = favourite_type(&draft, task, operand, view->place.type);
        awkward |= is_awkward(backend, view, how.types[operand]) << operand;
    }
    awkward |= (cvk_staged_pitch(&draft, task, how.types[CVK_OUT]) > conv.k) << CVK_OUT;
    if (handling == CVK_AS_GIVEN) awkward = 0;
    if (handling == CVK_TRANSFORMS) awkward &= ~(1 << CVK_FILTER);
    /* Where the last transform has no epilogue, a copy applies it. */
    const bool finishes = draft.family->is_fused && backend->finishes_winograd;
    const int needed = (handling == CVK_TRANSFORMS && !finishes && cvk_has_epilogue(&conv.epilogue)) << CVK_OUT;
    awkward |= needed;
    const bool pads = handling == CVK_MULTIPLIES || handling == CVK_UNFOLDS;
    const int64_t padded = pads ? padded_channels(backend, conv.c, how.types[CVK_IN]) : conv.c;

    for (int copies = 0; copies <= awkward; copies++) {
        if (copies & ~awkward || needed & ~copies) continue;
        how.copies = copies;
        how.channels = conv.c;
        apply(draft, task, &how);
        if (padded == conv.c || copies & lengthened) continue;
        how.copies |= lengthened;
        how.channels = padded;
        apply(draft, task, &how);
    }
}
