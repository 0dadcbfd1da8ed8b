#include "layer.h"

static void add_layer(opkit_backend *backend, const char *op, opkit_layout layout, const Layer &layer) {
    opkit_kernel kernel{sizeof kernel, op, OPKIT_FLOAT32, layout, run_layer, accept_layer, pack_layer};
    kernel.context = const_cast<Layer *>(&layer);
    opkit_add_kernel(backend, &kernel);
}

void opkit_describe(opkit_backend *backend) {
    const dnnl_version_t *v = dnnl_version();
    static const std::string version = std::to_string(v->major) + '.' + std::to_string(v->minor) + '.' + std::to_string(v->patch);
    backend->name = "onednn";
    backend->version = version.c_str();
    for (const char *op : {"conv2d", "fused_conv2d"}) add_layer(backend, op, OPKIT_NHWC, convolution);
    for (const char *op : {"matmul", "linear", "fused_linear"}) add_layer(backend, op, OPKIT_ANY_LAYOUT, product);
}
