/* What MIOpenDriver's commands and MIOpen's test lines share. */
#ifndef CLI_READERS_MIOPEN_H
#define CLI_READERS_MIOPEN_H

#include "readers/reader.h"

enum { ALL_PASSES = 1 << CVK_FORWARD | 1 << CVK_BACKWARD_DATA | 1 << CVK_BACKWARD_FILTER };

/* A line's values as MIOpen means them. */
typedef struct {
    conv_case item; /* without pad_end and layouts */
    int64_t output_pad[MAX_RANK];
    unsigned passes;
    bool is_transposed;
    const char *pad_mode;   /* NULL is the default, */
    const char *layouts[3]; /* as for the input, the filter and the output */
} miopen_case;

/* Reads conv or trans. NULL is conv. */
bool parse_miopen_mode(const char *text, bool *is_transposed, message *why);

/* Adds a case for each pass. False, with the reason, for a fault that it has not reported. */
bool import_miopen_case(reader *in, miopen_case *line, message *why);

#endif
