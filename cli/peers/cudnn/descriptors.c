#include "descriptors.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

cvk_status create_descriptors(cudnnBackendDescriptorType_t type, int64_t count, descriptor *made) {
    for (int64_t i = 0; i < count; i++) PEER_TRY(CALL_CUDNN(cudnnBackendCreateDescriptor, type, &made[i]));
    return CVK_OK;
}

void destroy_descriptors(int64_t count, descriptor *descriptors) {
    while (count--) {
        if (descriptors[count]) cudnnBackendDestroyDescriptor(descriptors[count]);
        descriptors[count] = NULL;
    }
}

static cvk_status fill_descriptor(descriptor empty, const attribute *attributes) {
    for (const attribute *a = attributes; a->count; a++)
        PEER_TRY(CALL_CUDNN(cudnnBackendSetAttribute, empty, a->name, a->type, a->count, a->values));
    return CALL_CUDNN(cudnnBackendFinalize, empty);
}

cvk_status make_descriptor(cudnnBackendDescriptorType_t type, const char *what, const attribute *attributes,
                           descriptor *made) {
    *made = NULL;
    if (create_descriptors(type, 1, made) == CVK_OK && fill_descriptor(*made, attributes) == CVK_OK) return CVK_OK;
    destroy_descriptors(1, made);
    return PEER_FAIL(CVK_UNSUPPORTED, "cuDNN refused %s: %s", what, peer_last_error());
}

/* ---- Reading an engine configuration ---- */

static cvk_status get_one(descriptor from, cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type,
                          void *value) {
    int64_t count = 0;
    return check_cudnn(cudnnBackendGetAttribute(from, name, type, 1, &count, value),
                       "cudnnBackendGetAttribute of an engine");
}

static cvk_status read_notes(descriptor engine, cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type,
                             int64_t kinds, uint32_t *bits) {
    uint32_t listed[32];
    int64_t count = 0;
    PEER_TRY(check_cudnn(cudnnBackendGetAttribute(engine, name, type, kinds, &count, listed),
                         "cudnnBackendGetAttribute of an engine's notes"));
    *bits = 0;
    for (int64_t i = 0; i < count && i < kinds; i++)
        if (listed[i] < kinds) *bits |= 1U << listed[i];
    return CVK_OK;
}

static cvk_status read_engine(descriptor config, descriptor *engine, int64_t *index, engine_notes *notes) {
    PEER_TRY(create_descriptors(CUDNN_BACKEND_ENGINE_DESCRIPTOR, 1, engine));
    PEER_TRY(get_one(config, CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_TYPE_BACKEND_DESCRIPTOR, engine));
    PEER_TRY(get_one(*engine, CUDNN_ATTR_ENGINE_GLOBAL_INDEX, CUDNN_TYPE_INT64, index));
    PEER_TRY(read_notes(*engine, CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_TYPE_NUMERICAL_NOTE,
                        CUDNN_NUMERICAL_NOTE_TYPE_COUNT, &notes->numerical));
    return read_notes(*engine, CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE, CUDNN_TYPE_BEHAVIOR_NOTE,
                      CUDNN_BEHAVIOR_NOTE_TYPE_COUNT, &notes->behaviour);
}

typedef struct {
    cudnnBackendKnobType_t type;
    int64_t value;
} knob;

static int by_type(const void *a, const void *b) { return (int)((const knob *)a)->type - (int)((const knob *)b)->type; }

/* Appends them to the recipe in order of type, so that equal settings give equal text. */
static cvk_status read_knobs(descriptor config, descriptor choices[CUDNN_KNOB_TYPE_COUNTS], char *recipe) {
    PEER_TRY(create_descriptors(CUDNN_BACKEND_KNOB_CHOICE_DESCRIPTOR, CUDNN_KNOB_TYPE_COUNTS, choices));
    int64_t count = 0;
    PEER_TRY(
        check_cudnn(cudnnBackendGetAttribute(config, CUDNN_ATTR_ENGINECFG_KNOB_CHOICES, CUDNN_TYPE_BACKEND_DESCRIPTOR,
                                             CUDNN_KNOB_TYPE_COUNTS, &count, choices),
                    "cudnnBackendGetAttribute of knobs"));
    if (count > CUDNN_KNOB_TYPE_COUNTS) count = CUDNN_KNOB_TYPE_COUNTS;
    knob knobs[CUDNN_KNOB_TYPE_COUNTS] = {0};
    for (int64_t i = 0; i < count; i++) {
        PEER_TRY(get_one(choices[i], CUDNN_ATTR_KNOB_CHOICE_KNOB_TYPE, CUDNN_TYPE_KNOB_TYPE, &knobs[i].type));
        PEER_TRY(get_one(choices[i], CUDNN_ATTR_KNOB_CHOICE_KNOB_VALUE, CUDNN_TYPE_INT64, &knobs[i].value));
    }
    qsort(knobs, (size_t)count, sizeof *knobs, by_type);
    for (int64_t i = 0; i < count; i++) {
        const size_t used = strlen(recipe);
        snprintf(recipe + used, PEER_RECIPE_BYTES - used, "_k%d=%" PRId64, (int)knobs[i].type, knobs[i].value);
    }
    return CVK_OK;
}

cvk_status read_config(descriptor config, peer_offer *offer, engine_notes *notes) {
    descriptor engine = NULL, choices[CUDNN_KNOB_TYPE_COUNTS] = {0};
    cvk_status status = read_engine(config, &engine, &offer->engine, notes);
    if (status == CVK_OK) {
        snprintf(offer->recipe, sizeof offer->recipe, "eng%" PRId64, offer->engine);
        status = read_knobs(config, choices, offer->recipe);
    }
    destroy_descriptors(CUDNN_KNOB_TYPE_COUNTS, choices);
    destroy_descriptors(1, &engine);
    /* Passing over an offer in silence would handicap cuDNN. */
    return status == CVK_OK ? CVK_OK : CVK_FAILED;
}
