/* A checked problem in words, for the log and the tuning file. The two parts together tell any two problems apart.
 * Stored plans are found by these words, so changing them takes a new version of the file's format. */
#ifndef CVK_CORE_PROBLEM_TEXT_H
#define CVK_CORE_PROBLEM_TEXT_H

#include "convkit.h"
#include "core/text.h"

/* The nearest case that the command takes: "n=1,c=8,...,op=forward,type=f16,layout=nhwc,fuse=bias+relu". */
void cvk_append_case(cvk_text *to, const cvk_problem *problem);

/* What a case cannot say, each word after a space: " x_strides=64x1x8 accumulate". Mostly nothing. */
void cvk_append_remainder(cvk_text *to, const cvk_problem *problem);

#endif
