/* Recording a verdict. Both calls return false, for `return check_fail(...)`. */
#ifndef CVK_CHECK_RESULT_H
#define CVK_CHECK_RESULT_H

#include "check/check.h"

/* There can be no verdict. */
__attribute__((format(printf, 2, 3))) bool check_fail(check_result *result, const char *format, ...);

/* One of CHECK_EXACT to CHECK_GUARDS found a fault. The note keeps the first. */
__attribute__((format(printf, 3, 4))) bool check_catch(check_result *result, uint32_t by, const char *format, ...);

void check_add_to_note(check_result *result, const char *text);

#endif
