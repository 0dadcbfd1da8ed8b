/* Descriptions that are wrong, or that come from a later header. */
#include "probe.h"

static int run(opkit_call *call) { return 0; }

void add_mistakes(opkit_backend *backend) {
    struct {
        opkit_kernel kernel;
        int64_t later;
    } grown = {{sizeof grown, "probe.grown", OPKIT_FLOAT32, .run = run}, misbehaves("later field")};
    if (misbehaves("later field") || misbehaves("later header")) opkit_add_kernel(backend, &grown.kernel);

    if (misbehaves("size")) opkit_add_kernel(backend, &(opkit_kernel){.op = "cos"});
    if (misbehaves("dtype")) opkit_add_kernel(backend, &(opkit_kernel){sizeof(opkit_kernel), "cos", 266, .run = run});
    if (misbehaves("no run")) opkit_add_kernel(backend, KERNEL("cos"));
    if (misbehaves("no name")) backend->name = NULL;
    if (misbehaves("flags")) opkit_add_input(backend, "y", NULL, OPKIT_RANDOM);
    if (misbehaves("default")) opkit_add_attr(backend, "k", NULL, OPKIT_ATTR_INT64, "many");
    if (misbehaves("case")) opkit_add_case(backend, "z=[1]", "[1]", 0, 0);
}
