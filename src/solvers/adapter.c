/* Copies operands to or from dense channels-last tensors of a type that the back end multiplies. A copy costs a pass
 * over memory and often buys a much faster kernel, so each choice of operands is offered and the estimates decide. */
#include <stdio.h>

#include "core/arithmetic.h"
#include "core/types.h"
#include "core/views.h"
#include "solvers/solvers.h"

enum { COPY_X = 1, COPY_W = 2, COPY_Y = 4 };

typedef struct {
    int copies;
    int32_t operand_type, out_type;
    int64_t channels; /* of x and w, which zeros may lengthen */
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

static void apply(cvk_draft draft, const cvk_conv *conv, const adaptation *how, cvk_solver *family) {
    cvk_conv adapted = *conv;
    adapted.c = how->channels;
    if (how->copies & COPY_W) {
        const cvk_extents extents = cvk_filter_extents(&adapted, conv->phases);
        const cvk_place place = cvk_reserve(&draft, CVK_FOR_FILTER, how->operand_type, cvk_element_count(&extents));
        adapted.filter = cvk_dense_filter(place, &extents);
        const cvk_move move = cvk_copy_move(&conv->filter, &adapted.filter, &extents, conv->c);
        cvk_add_move(&draft, CVK_FOR_FILTER, &move);
    }
    if (how->copies & COPY_X) {
        const cvk_extents extents = cvk_in_extents(&adapted);
        const cvk_place place = cvk_reserve(&draft, CVK_BEFORE, how->operand_type, cvk_element_count(&extents));
        adapted.in = cvk_dense_image(place, &extents);
        const cvk_move move = cvk_copy_move(&conv->in, &adapted.in, &extents, conv->c);
        cvk_add_move(&draft, CVK_BEFORE, &move);
    }
    if (how->copies & COPY_Y) {
        const cvk_extents extents = cvk_out_extents(conv, conv->phases);
        const cvk_place place = cvk_reserve(&draft, CVK_AFTER, how->out_type, cvk_element_count(&extents));
        adapted.out = cvk_dense_image(place, &extents);
        const cvk_move move = cvk_copy_move(&adapted.out, &conv->out, &extents, conv->k);
        cvk_add_move(&draft, CVK_AFTER, &move);
    }
    char name[16];
    snprintf(name, sizeof name, "%s_%s%s%s", how->channels > conv->c ? "pad" : "copy", how->copies & COPY_X ? "x" : "",
             how->copies & COPY_W ? "w" : "", how->copies & COPY_Y ? "y" : "");
    draft.adapter = how->copies ? name : NULL;
    family(draft, &adapted);
}

void cvk_adapt(cvk_draft draft, const cvk_conv *conv, cvk_solver *family) {
    const cvk_backend *backend = draft.search->backend;
    const int32_t in_type = conv->in.place.type;
    adaptation how = {
        .operand_type = in_type == conv->filter.place.type ? native_type(backend, in_type) : CVK_F32,
        .out_type = native_type(backend, conv->out.place.type),
    };
    const int awkward = (is_awkward(backend, &conv->in, how.operand_type) ? COPY_X : 0) |
                        (is_awkward(backend, &conv->filter, how.operand_type) ? COPY_W : 0) |
                        (is_awkward(backend, &conv->out, how.out_type) ? COPY_Y : 0);
    const int64_t padded = padded_channels(backend, conv->c, how.operand_type);

    for (int copies = 0; copies <= awkward; copies++) {
        if (copies & ~awkward) continue;
        how.copies = copies;
        how.channels = conv->c;
        apply(draft, conv, &how, family);
        if (padded == conv->c || copies & (COPY_X | COPY_W)) continue;
        how.copies |= COPY_X | COPY_W;
        how.channels = padded;
        apply(draft, conv, &how, family);
    }
}
