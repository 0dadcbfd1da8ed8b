/* floor and ceil are served only in batches, whose inner values never reach the host. */
#include <math.h>

#include "probe.h"

typedef struct {
    int64_t step_count, out_count;
    struct { float (*f)(float); int64_t reads, count; } steps[64];
    int64_t out[64];
} program;

static int run(opkit_call *call) {
    const program *p = call->context;
    float *values[128] = {0};
    for (int64_t i = 0; i < call->in_count; i++) values[i] = call->in[i]->data;
    for (int64_t s = 0; s < p->step_count; s++) {
        float *made = values[call->in_count + s] = malloc(p->steps[s].count * sizeof(float) + 1);
        for (int64_t i = 0; i < p->steps[s].count; i++) made[i] = p->steps[s].f(values[p->steps[s].reads][i]);
    }
    for (int64_t i = 0; i < p->out_count; i++) {
        if (call->out[i]->count) memcpy(call->out[i]->data, values[p->out[i]], call->out[i]->count * sizeof(float));
    }
    for (int64_t s = 0; s < p->step_count; s++) free(values[call->in_count + s]);
    return 0;
}

static void release(void *context) {
    free(context);
    counts[EXECUTABLES_RELEASED]++;
}

static int compile(opkit_call *call, const opkit_batch *batch, opkit_executable *executable) {
    if (misbehaves("decline") || batch->step_count > 64) return opkit_fail(call, "it does not fit");
    program *p = executable->context = calloc(1, executable->bytes = sizeof *p);
    executable->run = run;
    executable->release = release;
    counts[COMPILED]++;
    for (; p->step_count < batch->step_count; p->step_count++) {
        const opkit_step *step = batch->steps[p->step_count];
        if (step->kernel->run) return opkit_fail(step->call, "%s runs by itself", step->kernel->op);
        if (step->writes[0] != call->in_count + p->step_count) abort();
        p->steps[p->step_count].f = (float (*)(float))step->kernel->context;
        p->steps[p->step_count].reads = step->reads[0];
        p->steps[p->step_count].count = step->call->out[0]->count;
    }
    memcpy(p->out, batch->out, (p->out_count = batch->out_count) * sizeof *p->out);
    counts[STEPS_COMPILED] += batch->step_count;
    return 0;
}

void add_batches(opkit_backend *backend) {
    if (!misbehaves("batches") && !misbehaves("decline")) return;
    backend->compile = compile;
    opkit_add_kernel(backend, KERNEL("floor", .context = (void *)floorf, .flags = OPKIT_BATCH_ONLY));
    opkit_add_kernel(backend, KERNEL("ceil", .context = (void *)ceilf, .flags = OPKIT_BATCH_ONLY));
}
