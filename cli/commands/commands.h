/* Each command returns the program's exit status. */
#ifndef CLI_COMMANDS_COMMANDS_H
#define CLI_COMMANDS_COMMANDS_H

#include "options.h"

int bench_command(const options *settings);
int verify_command(const options *settings);
int tune_command(const options *given);
int cases_command(const options *settings);
int compare_command(const options *settings);
int support_command(const options *settings);
int info_command(const options *settings);

#endif
