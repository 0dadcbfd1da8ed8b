/* What cgo cannot say by itself. It is no part of the API. */
#ifndef OPKIT_GLUE_H
#define OPKIT_GLUE_H

#include "opkit.h"

/* An exported Go function must match its prototype, and Go has no const. */
typedef const char const_char;
typedef const double const_double;
typedef const int64_t const_int64_t;
typedef const opkit_kernel const_opkit_kernel;
typedef const opkit_op const_opkit_op;

/* Go cannot call through a C pointer. */
static inline int call_function(opkit_function *f, opkit_call *call) { return f(call); }

static inline int call_piece(opkit_piece_function *f, opkit_call *call, void *context, int64_t lo, int64_t hi) {
    return f(call, context, lo, hi);
}

static inline int call_make(opkit_form_function *f, opkit_call *call, void *context, opkit_form *form) {
    return f(call, context, form);
}

static inline int call_compile(opkit_compile_function *f, opkit_call *call, const opkit_batch *batch,
                               opkit_executable *executable) {
    return f(call, batch, executable);
}

static inline void call_release(void (*f)(void *), void *data) {
    if (f) f(data);
}

static inline void call_row(opkit_row_function *f, void *context, opkit_row row) { f(context, &row); }

void opkit_glue_report_faults(void);

#endif
