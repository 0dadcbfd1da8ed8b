/* The backend "probe" uses all of opkit.h. OPKIT_PROBE names a way for it to misbehave. */
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "opkit.h"

static inline int misbehaves(const char *how) {
    const char *wanted = getenv("OPKIT_PROBE");
    return wanted && strcmp(wanted, how) == 0;
}

#define KERNEL(name, ...) (&(opkit_kernel){sizeof(opkit_kernel), name, OPKIT_FLOAT32, __VA_ARGS__})

/* The op probe.counts gives these. */
enum { FORMS_MADE, FORMS_RELEASED, COMPILED, STEPS_COMPILED, EXECUTABLES_RELEASED, LOOPS_ENTERED, LOOPS_LEFT, COUNTS };
extern atomic_long counts[COUNTS];

void add_ops(opkit_backend *backend), add_packed(opkit_backend *backend), add_batches(opkit_backend *backend);
void add_stray(opkit_backend *backend), add_mistakes(opkit_backend *backend);
