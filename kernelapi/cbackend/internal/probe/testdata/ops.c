/* Ops of the backend's own. */
#include "probe.h"

static int like_first(opkit_call *call) { return opkit_set_output_like(call, 0, 0); }

static int ten_floats(opkit_call *call) { return opkit_set_output(call, 0, OPKIT_FLOAT32, OPKIT_NCHW, 1, (int64_t[]){10}); }

static int read_attrs(opkit_call *call) {
    int64_t int_count, float_count;
    const int64_t *ints = opkit_attr_ints(call, "ints", &int_count);
    const double *floats = opkit_attr_floats(call, "floats", &float_count);
    float read[] = {
        opkit_attr_int(call, "flag"), opkit_attr_int(call, "whole"), opkit_attr_float(call, "real"),
        strlen(opkit_attr_text(call, "text")), int_count, ints[int_count - 1], float_count, floats[0],
        opkit_attr_int(call, "type") == OPKIT_BFLOAT16, opkit_attr_int(call, "order") == OPKIT_NHWC,
    };
    memcpy(call->out[0]->data, read, sizeof read);
    return 0;
}

static int infer_copies(opkit_call *call) {
    for (int64_t i = 1; i < call->in_count; i++) {
        if (call->in[i]->rank == 0) return opkit_fail(call, "x %d is 0-d", (int)i - 1);
        opkit_set_output_like(call, i - 1, i);
    }
    return 0;
}

static int copies(opkit_call *call) {
    float offset = call->in[0]->dtype == OPKIT_UNDEFINED ? 0 : *(float *)call->in[0]->data;
    for (int64_t k = 0; k < call->out_count; k++) {
        const float *x = call->in[k + 1]->data;
        for (int64_t i = 0; i < call->out[k]->count; i++) ((float *)call->out[k]->data)[i] = x[i] + offset;
    }
    return 0;
}

static int give_counts(opkit_call *call) {
    for (int i = 0; i < 10; i++) ((float *)call->out[0]->data)[i] = i < COUNTS ? counts[i] : 0;
    return 0;
}

static int fail_piece(opkit_call *call, void *context, int64_t lo, int64_t hi) { return lo == 5 ? opkit_fail(call, "piece 5") : 0; }

static int idle_piece(opkit_call *call, void *context, int64_t lo, int64_t hi) { return 0; }

static int fail_form(opkit_call *call, void *context, opkit_form *form) { return opkit_fail(call, "out of memory"); }

static int empty_form(opkit_call *call, void *context, opkit_form *form) { return 0; }

static int infer_misuse(opkit_call *call) {
    const char *how = opkit_attr_text(call, "how");
    if (!strcmp(how, "no output")) return 0;
    if (!strcmp(how, "rank")) return opkit_set_output(call, 0, OPKIT_FLOAT32, OPKIT_NCHW, 10, NULL);
    return opkit_set_output_like(call, !strcmp(how, "second output"), 0);
}

static int misuse(opkit_call *call) {
    const char *how = opkit_attr_text(call, "how");
    if (!strcmp(how, "status")) return 7;
    if (!strcmp(how, "piece")) return opkit_parallel(call, 100, 1, fail_piece, NULL);
    if (!strcmp(how, "name")) return opkit_attr_ints(call, "strides", NULL)[1];
    if (!strcmp(how, "kind")) return opkit_attr_int(call, "how");
    if (!strcmp(how, "form")) opkit_packed(call, 0, "f", fail_form, NULL);
    if (!strcmp(how, "empty form")) opkit_packed(call, 0, "f", empty_form, NULL);
    if (!strcmp(how, "input")) opkit_packed(call, 1, "f", empty_form, NULL);
    if (!strcmp(how, "output")) like_first(call);
    if (!strcmp(how, "poll") || !strcmp(how, "loop")) {
        counts[LOOPS_ENTERED]++;
        while (!(*how == 'p' ? opkit_stopped(call) : opkit_parallel(call, 1000, 1, idle_piece, NULL))) continue;
        counts[LOOPS_LEFT]++;
    }
    return 0;
}

static void add_op(opkit_backend *backend, const char *name, opkit_function *infer, opkit_function *run, uint64_t output_flags) {
    opkit_add_op(backend, &(opkit_op){sizeof(opkit_op), name, .infer = infer, .dtype_from = "out"});
    opkit_add_output(backend, "out", NULL, output_flags);
    opkit_add_kernel(backend, KERNEL(name, .run = run));
}

void add_ops(opkit_backend *backend) {
    add_op(backend, "probe.attrs", ten_floats, read_attrs, 0);
    opkit_add_attr(backend, "flag", NULL, OPKIT_ATTR_BOOL, "false");
    opkit_add_attr(backend, "whole", NULL, OPKIT_ATTR_INT64, NULL);
    opkit_add_attr(backend, "real", NULL, OPKIT_ATTR_FLOAT64, "0.5");
    opkit_add_attr(backend, "text", NULL, OPKIT_ATTR_TEXT, "abc");
    opkit_add_attr(backend, "ints", NULL, OPKIT_ATTR_INTS, "[4]");
    opkit_add_attr(backend, "floats", NULL, OPKIT_ATTR_FLOATS, "[1.5,2]");
    opkit_add_attr(backend, "type", NULL, OPKIT_ATTR_DTYPE, "bfloat16");
    opkit_add_attr(backend, "order", NULL, OPKIT_ATTR_LAYOUT, "NCHW");
    opkit_add_case(backend, "whole=-3", "[0,-3,0.5,3,1,4,2,1.5,1,0]", 0, 0);
    opkit_add_case(backend, "flag=true whole=9 real=-2 text= ints=[1,2,3] floats=[7] type=int8 order=NHWC", "[1,9,-2,0,3,3,1,7,0,1]", 0, 0);

    add_op(backend, "probe.copies", infer_copies, copies, OPKIT_LIST);
    opkit_add_input(backend, "offset", NULL, OPKIT_OPTIONAL);
    opkit_add_input(backend, "x", NULL, OPKIT_LIST);
    opkit_add_case(backend, "x=[1,2] x=[[3]] x=float32[0]", "[1,2] [[3]] float32[0]", 0, 0);
    opkit_add_case(backend, "x=[[[[1]]]]@NHWC offset=10", "[[[[11.25]]]]@NHWC", 0.5, 0);

    add_op(backend, "probe.counts", ten_floats, give_counts, 0);

    add_op(backend, "probe.misuse", infer_misuse, misuse, 0);
    opkit_add_input(backend, "x", NULL, 0);
    opkit_add_attr(backend, "how", NULL, OPKIT_ATTR_TEXT, NULL);
}
