/* The cases that a command line asks for. */
#ifndef CLI_CASE_LIST_H
#define CLI_CASE_LIST_H

#include "options.h"
#include "readers/reader.h"

typedef struct {
    const options *settings;
    conv_case *cases; /* those that were selected */
    size_t count;
    size_t variant_count; /* each case once for every listed op, type and layout */
    bool has_bad_input;   /* which has been reported */
} case_list;

/* Reads and selects. A null format is any that `convkit` takes. If no case is left, it has said why. */
case_list load_cases(const options *settings, const text_format *format);
void free_cases(case_list *list);

/* All the cases for the first op, type and layout, then all for the next. An option overrides the case's own value. */
conv_case case_variant(const case_list *list, size_t index);

/* The exit status of a command that went through the list. */
int exit_status(const case_list *list, bool succeeded);

#endif
