#include "algorithms.h"

#include <string.h>

word_list families_of(int32_t operation) {
    word_list families = {0};
    message why;
    const char *family;
    for (int i = 0; (family = cvk_algorithm_name(operation, i)); i++) add_word(&families, family, &why);
    return families;
}

bool is_tuned(const char *algorithm) { return strcmp(algorithm, "tuned") == 0; }
bool is_recipe(const char *algorithm) { return strchr(algorithm, '/') != NULL; }

bool is_family(const char *algorithm) {
    return strcmp(algorithm, "default") != 0 && strcmp(algorithm, REPLAYED) != 0 && !is_tuned(algorithm) &&
           !is_recipe(algorithm);
}

bool is_excluded(const options *settings, const char *family) { return has_word(&settings->excluded, family); }

/* Of any pass, since a case file may be what names the pass. */
static word_list all_families(void) {
    word_list all = {0};
    choice pass;
    for (int i = 0; (pass = choice_at(ASPECT_OP, i)).given; i++) {
        const word_list families = families_of(pass.values[0]);
        for (int j = 0; j < families.count; j++) add_word(&all, families.items[j], &(message){""});
    }
    return all;
}

static bool exclude(options *to, const char *family, message *why) {
    if (is_excluded(to, family)) return true;
    append(&to->exclusions, "%s-%s", to->excluded.count ? "," : "", family);
    return add_word(&to->excluded, family, why);
}

bool add_algorithm(options *to, char *text, message *why) {
    static const word_list choices = {3, {"default", "tuned", "all"}};
    const word_list families = all_families();
    const char *word = lower(text), *family = word + (*word == '-');
    if (has_word(&families, family) && has_word(family == word ? &to->excluded : &to->algorithms, family))
        return refuse(why, "%s is both named and excluded", family);
    if (family != word && has_word(&families, family)) return exclude(to, family, why);
    if (has_word(&choices, word) || has_word(&families, word) || is_recipe(word))
        return add_word(&to->algorithms, word, why);
    refuse(why, "unknown algorithm '%.60s'; valid: default, tuned, all", word);
    for (int i = 0; i < families.count; i++) append(why, ", %s", families.items[i]);
    append(why, ", a family after - to exclude it, or a recipe");
    return false;
}

word_list algorithms_for(const options *settings, int32_t operation) {
    const word_list families = families_of(operation);
    word_list chosen = {0};
    message why;
    for (int i = 0; i < settings->algorithms.count; i++) {
        const char *word = settings->algorithms.items[i];
        if (strcmp(word, "all") != 0) add_word(&chosen, word, &why);
        for (int j = 0; !strcmp(word, "all") && j < families.count; j++)
            if (!is_excluded(settings, families.items[j])) add_word(&chosen, families.items[j], &why);
    }
    return chosen;
}

bool compares_families(const options *settings) {
    int families = 0;
    for (int i = 0; i < settings->algorithms.count; i++) families += is_family(settings->algorithms.items[i]);
    return families > 1 || has_word(&settings->algorithms, "all");
}
