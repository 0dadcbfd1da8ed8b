#include <stdio.h>

#include "probe.h"

atomic_long counts[COUNTS];

static void multiply_row(void *context, const opkit_row *row) {
    const float *x = row->in[0], *y = row->in[1];
    for (int64_t i = 0; i < row->count; i++) ((float *)row->out)[i] = x[i * row->step[0]] * y[i * row->step[1]];
}

static void where_row(void *context, const opkit_row *row) {
    const char *condition = row->in[0];
    for (int64_t i = 0; i < row->count; i++) {
        int k = condition[i * row->step[0]] ? 1 : 2;
        ((float *)row->out)[i] = ((const float *)row->in[k])[i * row->step[k]];
    }
}

static int by_rows(opkit_call *call) { return opkit_elementwise(call, (opkit_row_function *)call->context, NULL); }

static int fill_piece(opkit_call *call, void *value, int64_t lo, int64_t hi) {
    for (int64_t i = lo; i < hi; i++) ((int64_t *)call->out[0]->data)[i] = *(int64_t *)value;
    return 0;
}

static int full(opkit_call *call) {
    int64_t value;
    return opkit_attr_scalar(call, "value", OPKIT_INT64, &value) || opkit_parallel(call, call->out[0]->count, 7, fill_piece, &value);
}

static int only_matrices(opkit_call *call) {
    return call->out[0]->rank == 2 ? 0 : opkit_fail(call, "rank %d is not 2", (int)call->out[0]->rank);
}

static int lacking(opkit_call *call) { return opkit_fail(call, "the library lacks %s", call->op); }

static int start(opkit_call *call) { return misbehaves("start") ? opkit_fail(call, "no device in %s", (char *)call->context) : 0; }

static int close_backend(opkit_call *call) {
    const char *path = getenv("OPKIT_PROBE_CLOSED");
    FILE *file = path ? fopen(path, "w") : NULL;
    if (!file) return 0;
    fprintf(file, "%ld forms left", counts[FORMS_MADE] - counts[FORMS_RELEASED]);
    return fclose(file);
}

void opkit_describe(opkit_backend *backend) {
    backend->name = "probe";
    backend->context = "slot 3";
    backend->start = start;
    backend->close = close_backend;
    opkit_add_kernel(backend, KERNEL("multiply", .run = by_rows, .context = (void *)multiply_row));
    opkit_add_kernel(backend, KERNEL("where", .run = by_rows, .context = (void *)where_row));
    opkit_add_kernel(backend, KERNEL("sin", .run = by_rows, .withdraw = lacking));
    opkit_add_kernel(backend, &(opkit_kernel){sizeof(opkit_kernel), "full", OPKIT_INT64, .run = full, .accept = only_matrices});
    add_ops(backend);
    add_packed(backend);
    add_batches(backend);
    add_stray(backend);
    add_mistakes(backend);
}
