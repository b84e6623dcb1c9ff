/* The table of algorithm families. */
#include <string.h>
#include <strings.h>

#include "core/arithmetic.h"
#include "core/error.h"
#include "core/types.h"
#include "solvers/solvers.h"

enum {
    READING_FILTER = 1 << CVK_FORWARD | 1 << CVK_BACKWARD_DATA,
    WRITING_FILTER = 1 << CVK_BACKWARD_FILTER,
    PASSES = READING_FILTER | WRITING_FILTER,
    EVERYTHING = PASSES | 1 << CVK_IM2COL | 1 << CVK_COL2IM
};

/* A table saves little, and costs a launch. */
static bool never(const cvk_backend *backend, const cvk_task *task) {
    (void)backend, (void)task;
    return false;
}

/* With few taps, the channels have to pay for the transforms' traffic. */
static bool has_many_taps(const cvk_backend *backend, const cvk_task *task) {
    const cvk_conv *conv = &task->conv;
    const int64_t row = conv->taps[CVK_W];
    if (backend->fourier_row_terms && row >= 7 && cvk_min(conv->c, conv->k) >= backend->fourier_row_terms / row)
        return true;
    return cvk_volume(conv->taps) >= 25;
}

static const cvk_family families[] = {
    {"implicit_gemm", cvk_solve_implicit_gemm, PASSES, .handling = CVK_MULTIPLIES},
    {"direct", cvk_solve_direct, EVERYTHING, .handling = CVK_AS_GIVEN},
    {"precomp_gemm", cvk_solve_precomp_gemm, PASSES, CVK_MULTIPLIES, .is_promising = never},
    {"gemm", cvk_solve_gemm, PASSES, CVK_UNFOLDS, .is_promising = cvk_gemm_is_promising},
    {"fft", cvk_solve_fft, PASSES, CVK_TRANSFORMS, .is_promising = has_many_taps, .refusal = cvk_fft_refusal},
    {"fft_tiling", cvk_solve_fft_tiling, PASSES, CVK_TRANSFORMS, .is_promising = has_many_taps,
     .refusal = cvk_fft_refusal},
    {"winograd", cvk_solve_winograd, READING_FILTER, CVK_TRANSFORMS, .is_fused = true, .refusal = cvk_winograd_refusal},
    {"winograd_nonfused", cvk_solve_winograd_nonfused, PASSES, CVK_TRANSFORMS,
     .refusal = cvk_winograd_nonfused_refusal},
    {"implicit_gemm_atomic", cvk_solve_implicit_gemm_atomic, WRITING_FILTER, CVK_MULTIPLIES, .uses_atomics = true},
    {"precomp_gemm_atomic", cvk_solve_precomp_gemm_atomic, WRITING_FILTER, CVK_MULTIPLIES, .uses_atomics = true,
     .is_promising = never},
};

const char *cvk_algorithm_name(int32_t operation, int32_t index) {
    if (operation < CVK_FORWARD || operation > CVK_COL2IM || index < 0) return NULL;
    for (int i = 0; i < CVK_COUNT(families); i++)
        if (families[i].operations >> operation & 1 && index-- == 0) return families[i].name;
    return NULL;
}

static uint32_t bit_of(const cvk_family *family) { return 1U << (family - families); }

uint32_t cvk_families_of(int32_t operation) {
    uint32_t bits = 0;
    for (int i = 0; i < CVK_COUNT(families); i++) bits |= (families[i].operations >> operation & 1) << i;
    return bits;
}

static bool spells(const char *word, size_t length, const char *name) {
    return length == strlen(name) && !strncasecmp(word, name, length);
}

static cvk_status read_family(const char *word, size_t length, cvk_family_choice *choice) {
    const bool is_tuned = spells(word, length, "tuned");
    if (is_tuned || spells(word, length, "default") || spells(word, length, "all")) {
        choice->falls_back = true;
        choice->measures |= is_tuned;
        return CVK_OK;
    }
    const bool excludes = *word == '-';
    cvk_text valid = {""};
    for (const cvk_family *family = families; family < families + CVK_COUNT(families); family++) {
        cvk_append(&valid, "%s, ", family->name);
        if (!spells(word + excludes, length - excludes, family->name)) continue;
        *(excludes ? &choice->excluded : &choice->named) |= bit_of(family);
        return CVK_OK;
    }
    return CVK_FAIL(CVK_INVALID, "'%.*s' is none of %sdefault and tuned; a - before a family excludes it",
                    (int)cvk_min((int64_t)length, 60), word, valid.text);
}

cvk_status cvk_read_families(const char *list, cvk_family_choice *choice) {
    static const char separators[] = ", ";
    list += strspn(list, separators);
    do {
        const size_t length = strcspn(list, separators);
        CVK_TRY(read_family(list, length, choice));
        list += length + strspn(list + length, separators);
    } while (*list);
    return CVK_OK;
}

void cvk_append_families(cvk_text *to, const cvk_family_choice *choice) {
    for (const cvk_family *family = families; family < families + CVK_COUNT(families); family++)
        if ((choice->named | choice->excluded) & bit_of(family))
            cvk_append(to, " %s%s", choice->excluded & bit_of(family) ? "-" : "", family->name);
}

static bool has_16_bit_operand(const cvk_task *task) {
    const cvk_view *other = task->correlates ? &task->conv.out : &task->conv.filter;
    return cvk_type_bytes(task->conv.in.place.type) == 2 || cvk_type_bytes(other->place.type) == 2;
}

static bool is_wanted(const cvk_family *family, const cvk_search *search, const cvk_task *task) {
    const cvk_plan_options *options = &search->options;
    if (!(family->operations >> task->operation & 1) || search->families.excluded & bit_of(family)) return false;
    if (options->recipe && !strstr(options->recipe, family->name)) return false;
    if (search->families.named) return search->families.named & bit_of(family);
    if (options->recipe && !search->recipe_is_stored) return true;
    if (family->uses_atomics && !(options->flags & CVK_ALLOW_ATOMICS)) return false;
    if (family->handling == CVK_TRANSFORMS && has_16_bit_operand(task)) return false;
    /* With some families excluded, an unpromising one may be all that is left. */
    return options->flags & CVK_MEASURE || options->recipe || search->families.excluded || !family->is_promising ||
           family->is_promising(search->backend, task);
}

static const char *refusal_of(const cvk_family *family, const cvk_plan_options *options, const cvk_conv *conv) {
    if (family->handling == CVK_TRANSFORMS && cvk_is_integer(conv->in.place.type))
        return "rounds, so it takes no integer types";
    if (family->handling == CVK_TRANSFORMS && options->flags & CVK_NO_TRANSFORMS)
        return "is ruled out by CVK_NO_TRANSFORMS";
    return family->refusal ? family->refusal(conv) : NULL;
}

void cvk_solve(cvk_draft draft, const cvk_task *task) {
    const cvk_plan_options *options = &draft.search->options;
    /* Cropping could leave the other families with nothing of their own to do. */
    cvk_task cropped = *task;
    if (!cvk_moves_windows(task->operation)) cvk_crop(&cropped);
    for (const cvk_family *family = families; family < families + CVK_COUNT(families); family++) {
        if (!is_wanted(family, draft.search, task)) continue;
        const char *refusal = refusal_of(family, options, &task->conv);
        draft.family = family;
        draft.family_name = family->name;
        if (!refusal)
            cvk_solve_in_rounds(draft, family->handling <= CVK_MULTIPLIES ? &cropped : task);
        else if (draft.search->families.named)
            cvk_refuse(&draft, refusal);
    }
}
