/* A line that is put together piece by piece. */
#ifndef CVK_CORE_TEXT_H
#define CVK_CORE_TEXT_H

/* Holds the longest problem, with three strided tensors of 17-digit strides, beside a device's name. */
typedef struct {
    char text[1536];
} cvk_text;

/* Drops what does not fit. */
void cvk_append(cvk_text *to, const char *format, ...) __attribute__((format(printf, 2, 3)));

#endif
