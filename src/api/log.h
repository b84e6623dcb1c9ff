/* CONVKIT_LOG: the only place where the library prints. */
#ifndef CVK_API_LOG_H
#define CVK_API_LOG_H

#include "core/plan.h"

void cvk_log_plan(const cvk_problem *checked, const cvk_plan *plan);

#endif
