/* Copies operands to or from dense channels-last tensors of a type that the back end multiplies. A copy costs a pass
 * over memory and often buys a much faster kernel, so each choice of operands is offered and the estimates decide. */
#include <stdio.h>

#include "core/arithmetic.h"
#include "core/types.h"
#include "core/views.h"
#include "solvers/solvers.h"

enum { IN, FILTER, OUT, OPERANDS };

typedef struct {
    int copies; /* a bit for each operand */
    int32_t types[OPERANDS];
    int64_t channels; /* of `in` and `filter`, which zeros may lengthen */
} adaptation;

static int32_t native_type(const cvk_backend *backend, int32_t type) {
    return backend->contract_types >> type & 1 ? type : CVK_F32;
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

static cvk_view *view_of(cvk_conv *conv, int operand) {
    return operand == IN ? &conv->in : operand == FILTER ? &conv->filter : &conv->out;
}

static cvk_extents extents_of(const cvk_conv *conv, int operand) {
    return operand == IN ? cvk_in_extents(conv) : operand == FILTER ? cvk_filter_extents(conv) : cvk_out_extents(conv);
}

static int result_of(const cvk_task *task) { return task->correlates ? FILTER : OUT; }

static void stage(cvk_draft *draft, const cvk_task *task, int operand, int32_t type, cvk_task *adapted) {
    const bool written = operand == result_of(task);
    const cvk_moment moment = written ? CVK_AFTER : operand == FILTER ? CVK_FOR_FILTER : CVK_BEFORE;
    const cvk_extents given = extents_of(&task->conv, operand), padded = extents_of(&adapted->conv, operand);
    const cvk_place place = cvk_reserve(draft, moment, type, cvk_element_count(&padded));
    const cvk_view theirs = *view_of(&adapted->conv, operand);
    const cvk_view ours = operand == FILTER ? cvk_dense_filter(place, &padded) : cvk_dense_image(place, &padded);

    cvk_move move = written ? cvk_copy_move(&ours, &theirs, &given, given.channels)
                            : cvk_copy_move(&theirs, &ours, &padded, given.channels);
    if (written) {
        move.accumulates = task->accumulates;
        adapted->accumulates = false;
    }
    cvk_add_move(draft, moment, &move);
    *view_of(&adapted->conv, operand) = ours;
}

static void apply(cvk_draft draft, const cvk_task *task, const adaptation *how, cvk_solver *family) {
    cvk_task adapted = *task;
    adapted.conv.c = how->channels;
    /* The recipe names the operands as the forward pass would, which in backward-data makes dy the x. */
    char name[16];
    int length = snprintf(name, sizeof name, how->channels > task->conv.c ? "pad_" : "copy_");
    for (int operand = 0; operand < OPERANDS; operand++) {
        if (!(how->copies >> operand & 1)) continue;
        stage(&draft, task, operand, how->types[operand], &adapted);
        name[length++] = "xwy"[operand];
    }
    name[length] = '\0';
    draft.adapter = how->copies ? name : NULL;
    family(draft, &adapted);
}

void cvk_adapt(cvk_draft draft, const cvk_task *task, cvk_solver *family) {
    const cvk_backend *backend = draft.search->backend;
    const int lengthened = 1 << IN | 1 << FILTER;
    cvk_conv conv = task->conv;
    adaptation how = {0};
    int awkward = task->accumulates << FILTER;
    for (int operand = 0; operand < OPERANDS; operand++) {
        const cvk_view *view = view_of(&conv, operand);
        /* A sum that is still to be added to the old gradient must not be rounded yet. */
        const int32_t result_type = task->accumulates ? CVK_F32 : view->place.type;
        how.types[operand] = native_type(backend, operand == result_of(task) ? result_type : cvk_operand_type(task));
        awkward |= is_awkward(backend, view, how.types[operand]) << operand;
    }
    const int64_t padded = padded_channels(backend, conv.c, how.types[IN]);

    for (int copies = 0; copies <= awkward; copies++) {
        if (copies & ~awkward) continue;
        how.copies = copies;
        how.channels = conv.c;
        apply(draft, task, &how, family);
        if (padded == conv.c || copies & lengthened) continue;
        how.copies |= lengthened;
        how.channels = padded;
        apply(draft, task, &how, family);
    }
}
