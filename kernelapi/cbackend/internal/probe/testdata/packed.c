/* probe.reverse adds its weight, back to front, to x. */
#include "probe.h"

static void release(void *data) {
    free(data);
    counts[FORMS_RELEASED]++;
}

static int reverse(opkit_call *call, void *context, opkit_form *form) {
    const opkit_tensor *weight = call->in[1];
    float *reversed = form->data = malloc(form->bytes = weight->count * sizeof(float));
    for (int64_t i = 0; i < weight->count; i++) reversed[i] = ((float *)weight->data)[weight->count - 1 - i];
    form->release = release;
    counts[FORMS_MADE]++;
    return 0;
}

static int pack(opkit_call *call) { return call->in[1]->constant && !opkit_packed(call, 1, "reversed", reverse, NULL); }

static int run(opkit_call *call) {
    const float *x = call->in[0]->data, *reversed = opkit_packed(call, 1, "reversed", reverse, NULL);
    if (!reversed) return 1;
    for (int64_t i = 0; i < call->out[0]->count; i++) ((float *)call->out[0]->data)[i] = x[i] + reversed[i];
    return 0;
}

static int infer(opkit_call *call) { return opkit_set_output_like(call, 0, 0); }

void add_packed(opkit_backend *backend) {
    opkit_add_op(backend, &(opkit_op){sizeof(opkit_op), "probe.reverse", .infer = infer});
    opkit_add_input(backend, "x", NULL, 0);
    opkit_add_input(backend, "weight", NULL, 0);
    opkit_add_output(backend, "out", NULL, 0);
    opkit_add_case(backend, "x=[1,2] weight=[10,20]", "[21,12]", 0, 0);
    opkit_add_kernel(backend, KERNEL("probe.reverse", .run = run, .pack = pack));
}
