/* The file that -o names. Each of these reports its own failure. */
#ifndef CLI_OUTPUT_H
#define CLI_OUTPUT_H

#include "options.h"

/* The mode is fopen's, and "-" is standard output. NULL if the file cannot be written, or is one of the command's case
 * files. */
FILE *open_output(const char *path, const char *mode, const options *settings);

/* False if anything written since the last call was lost. The file then ends with its last whole line. */
bool flush_output(FILE *file, const char *path);
bool close_output(FILE *file, const char *path);

#endif
