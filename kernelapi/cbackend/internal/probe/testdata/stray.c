/* A kernel for abs that gives the right values, and touches what it should not. */
#include <math.h>
#include <pthread.h>

#include "probe.h"

static void *touch(void *address) {
    (void)*(volatile float *)address;
    return NULL;
}

static int run(opkit_call *call) {
    float *x = call->in[0]->data, *out = call->out[0]->data;
    int64_t n = call->out[0]->count;
    for (int64_t i = 0; i < n; i++) out[i] = fabsf(x[i]);
    if (n == 0) return 0;
    if (misbehaves("past x")) touch(x + n);
    if (misbehaves("before out")) touch(out - 1);
    if (misbehaves("null")) touch(call->context);
    pthread_t thread;
    if (misbehaves("own thread") && pthread_create(&thread, NULL, touch, x + n) == 0) pthread_join(thread, NULL);
    return 0;
}

void add_stray(opkit_backend *backend) { opkit_add_kernel(backend, KERNEL("abs", .run = run)); }
