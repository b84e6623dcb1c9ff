/* A program is one of the files in kernels/, with the macros that specialise it. */
#ifndef CVK_CUDA_CHOICE_PROGRAM_H
#define CVK_CUDA_CHOICE_PROGRAM_H

#include <stddef.h>
#include <stdint.h>

typedef struct {
    const char *name, *text;
} cvk_source_file;

/* The build embeds them. */
extern const cvk_source_file cvk_source_files[];
extern const int cvk_source_file_count;

/* Room for the widest wgmma's operand lists and the longest arguments. */
enum { CVK_PROGRAM_BYTES = 8192 };

typedef struct {
    const char *name; /* NAME.cu holds the kernel cvk_NAME */
    size_t length;
    char macros[CVK_PROGRAM_BYTES];
} cvk_program;

void cvk_program_append(cvk_program *program, const char *format, ...) __attribute__((format(printf, 2, 3)));
void cvk_define(cvk_program *program, const char *macro, int64_t value);
void cvk_define_type(cvk_program *program, const char *macro, int32_t type);

/* One more number of a list, to the last bit, whatever the caller's locale writes for a decimal point. */
void cvk_append_double(cvk_program *program, double value);

#endif
