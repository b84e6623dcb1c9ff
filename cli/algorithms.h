/* The values of --algo: "default", "tuned", "all", families, families to exclude, and recipes. */
#ifndef CLI_ALGORITHMS_H
#define CLI_ALGORITHMS_H

#include "options.h"

/* What a row that repeats a recipe has for its algorithm. */
#define REPLAYED "recipe"

/* Adds one value, which it may change, to the options. */
bool add_algorithm(options *to, char *text, message *why);

word_list families_of(int32_t operation);

/* The values but for the exclusions, with the operation's other families in place of "all". */
word_list algorithms_for(const options *settings, int32_t operation);

bool is_tuned(const char *algorithm);
bool is_recipe(const char *algorithm);
bool is_family(const char *algorithm);
bool is_excluded(const options *settings, const char *family);

/* Whether --algo is "all" or names several families. */
bool compares_families(const options *settings);

#endif
