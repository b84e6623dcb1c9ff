#include "engines.h"

#include "forms.h"

static const cudnnBackendHeurMode_t list_modes[LISTS] = {CUDNN_HEUR_MODE_A, CUDNN_HEUR_MODE_B,
                                                         CUDNN_HEUR_MODE_FALLBACK};

static cvk_status fetch_list(const graph *g, cudnnBackendHeurMode_t mode, engine_list *list) {
    const attribute attributes[] = {
        {CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &g->whole},
        {CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, 1, &mode},
        {0}};
    PEER_TRY(make_descriptor(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR, "a heuristic", attributes, &list->heuristic));
    PEER_TRY(create_descriptors(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR, LIST_LENGTH, list->configs));
    int64_t count = 0;
    PEER_TRY(CALL_CUDNN(cudnnBackendGetAttribute, list->heuristic, CUDNN_ATTR_ENGINEHEUR_RESULTS,
                        CUDNN_TYPE_BACKEND_DESCRIPTOR, LIST_LENGTH, &count, list->configs));
    list->count = count < LIST_LENGTH ? count : LIST_LENGTH;
    return CVK_OK;
}

static cvk_status next_config(const graph *g, engine_walk *walk, descriptor *config) {
    cvk_status last_fetch = CVK_OK; /* a heuristic that refuses the graph leaves an empty list */
    while (!walk->fetched || walk->lists[walk->fetched - 1].taken == walk->lists[walk->fetched - 1].count) {
        if (walk->fetched == LISTS) {
            PEER_TRY(last_fetch);
            return PEER_FAIL(CVK_UNSUPPORTED, "its heuristics list no engine%s",
                             walk->barred_any ? " that keeps the type's precision" : "");
        }
        PEER_TRY(use_stream(g->library, g->library->gpu.stream));
        last_fetch = fetch_list(g, list_modes[walk->fetched], &walk->lists[walk->fetched]);
        walk->fetched++;
    }
    engine_list *list = &walk->lists[walk->fetched - 1];
    *config = list->configs[list->taken++];
    return CVK_OK;
}

/* Tensor cores round f32 to TF32, but keep f64 whole. Converting down is to 16 bits, which lacks even TF32's range. */
static uint32_t barred_notes(const peer_shape *shape) {
    const uint32_t converts_down = 1U << CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS;
    if (needs_full_f32(shape)) return converts_down | 1U << CUDNN_NUMERICAL_NOTE_TENSOR_CORE;
    const int32_t operand = shape->operation == CVK_BACKWARD_DATA ? shape->y.type : shape->x.type;
    return operand == CVK_TF32 || operand == CVK_F64 ? converts_down : 0;
}

cvk_status next_engine(const graph *g, engine_walk *walk, peer_offer *offer, descriptor *config) {
    for (;;) {
        engine_notes notes;
        PEER_TRY(next_config(g, walk, config));
        PEER_TRY(read_config(*config, offer, &notes));
        walk->last_compiles = notes.behaviour & 1U << CUDNN_BEHAVIOR_NOTE_RUNTIME_COMPILATION;
        if (g->pattern.form == FORM_PASS || !(notes.numerical & barred_notes(g->shape))) return CVK_OK;
        walk->barred_any = true;
    }
}

void destroy_walk(engine_walk *walk) {
    for (int i = 0; i < LISTS; i++) {
        destroy_descriptors(LIST_LENGTH, walk->lists[i].configs);
        destroy_descriptors(1, &walk->lists[i].heuristic);
    }
}
