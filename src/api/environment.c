#include "api/environment.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "core/arithmetic.h"
#include "core/error.h"
#include "solvers/solvers.h"

const char *cvk_variable(const char *name) {
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

static bool is_on(const char *value) {
    static const char *const off[] = {"0", "no", "off", "false"};
    for (int i = 0; value && i < CVK_COUNT(off); i++)
        if (!strcasecmp(value, off[i])) return false;
    return value;
}

/* The first three have MIOpen's names and numbers. */
static cvk_status read_find_mode(const char *value, uint32_t *flags) {
    static const struct {
        const char *name, *number;
        uint32_t flags;
    } modes[] = {{"normal", "1", CVK_MEASURE | CVK_IGNORE_STORED},
                 {"fast", "2", 0},
                 {"hybrid", "3", CVK_MEASURE},
                 {"estimate", "0", CVK_IGNORE_STORED}};
    for (int i = 0; i < CVK_COUNT(modes); i++) {
        *flags = modes[i].flags;
        if (!strcasecmp(value, modes[i].name) || !strcmp(value, modes[i].number)) return CVK_OK;
    }
    return CVK_FAIL(CVK_INVALID, "CONVKIT_FIND_MODE '%.60s' is none of fast, hybrid, normal and estimate", value);
}

static cvk_status read_algorithm(const char *value, cvk_environment *to) {
    if (strlen(value) >= sizeof to->algorithm.text)
        return CVK_FAIL(CVK_INVALID, "CONVKIT_ALGO is over %zu bytes long", sizeof to->algorithm.text - 1);
    cvk_append(&to->algorithm, "%s", value);
    cvk_text words = to->algorithm;
    for (char *rest = NULL, *word = strtok_r(words.text, ", ", &rest); word; word = strtok_r(NULL, ", ", &rest)) {
        for (char *at = word; *at; at++) *at = (char)tolower((unsigned char)*at);
        if (!strchr(word, '/'))
            cvk_append(&to->families, "%s%s", *to->families.text ? "," : "", word);
        else if (!*to->recipe.text)
            cvk_append(&to->recipe, "%s", word);
        else
            return CVK_FAIL(CVK_INVALID, "CONVKIT_ALGO holds two recipes, and takes one");
    }
    if (!*to->families.text || cvk_read_families(to->families.text, &(cvk_family_choice){0}) == CVK_OK) return CVK_OK;
    return CVK_FAIL(CVK_INVALID, "CONVKIT_ALGO: %s", cvk_last_error());
}

cvk_status cvk_read_environment(cvk_environment *environment) {
    const char *mode = cvk_variable("CONVKIT_FIND_MODE"), *algorithm = cvk_variable("CONVKIT_ALGO");
    environment->logs = is_on(cvk_variable("CONVKIT_LOG"));
    if (mode) CVK_TRY(read_find_mode(mode, &environment->find_flags));
    return algorithm ? read_algorithm(algorithm, environment) : CVK_OK;
}
