/* Pins host memory for a GPU, which then copies to and from it several times as fast. Only speed depends on this, so
 * no failure is an error. */
#ifndef CVK_CHECK_PINNING_H
#define CVK_CHECK_PINNING_H

#include <stdbool.h>
#include <stddef.h>

bool check_pin(int ordinal, void *memory, size_t bytes);
void check_unpin(int ordinal, void *memory); /* before it is freed */

#endif
