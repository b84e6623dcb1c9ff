/* What --fuse and --per-sample-filter add to a forward pass. */
#ifndef CLI_FUSION_H
#define CLI_FUSION_H

#include "convkit.h"
#include "text.h"

typedef uint32_t fusion; /* a bit for each word; 0 is the plain convolution */

/* Adds words joined by +. "none" drops those before it. */
bool add_fusion_words(fusion *to, const char *text, message *why);

/* The words in their one order, joined by +; or "none". */
message fusion_text(fusion words);

/* Gives a forward problem, which has its types, the features that the words ask for, and the scales without which
 * integer sums would not fit an 8-bit output. */
void apply_fusion(fusion words, cvk_problem *problem);

/* The features that the words name, and the words that come nearest to a forward problem's features. */
uint32_t fusion_features(fusion words);
fusion fusion_of(const cvk_problem *problem);

/* False for zero points on floats, which the library takes for a mistake, but `--type all` has to meet. */
bool fusion_suits_types(const cvk_problem *problem, message *why);

#endif
