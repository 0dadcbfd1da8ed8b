// conv2d and fused_conv2d, in NHWC. A tile is a band of one image's rows.
#include <algorithm>
#include <cstring>
#include <stdexcept>

#include "layer.h"

namespace {

// Geometry is a call's dims and attributes, which the host has written out in full.
struct Geometry {
    const int64_t *input, *filter, *out;  // [images, rows, columns, channels], but [out, in/groups, rows, columns]
    const int64_t *strides, *dilations, *paddings;
    int64_t groups;

    explicit Geometry(opkit_call *call)
        : input(call->in[0]->dims),
          filter(call->in[1]->dims),
          out(call->out[0]->dims),
          strides(opkit_attr_ints(call, "strides", nullptr)),
          dilations(opkit_attr_ints(call, "dilations", nullptr)),
          paddings(opkit_attr_ints(call, "paddings", nullptr)),
          groups(opkit_attr_int(call, "groups")) {}

    // extent is how many pixels the filter spans along an axis.
    int64_t extent(int axis) const { return (filter[2 + axis] - 1) * dilations[axis] + 1; }

    dnnl::memory::desc weights(bool any_order) const {
        if (groups == 1) return floats({filter, filter + 4}, any_order ? Tag::any : Tag::oihw);
        return floats({groups, filter[0] / groups, filter[1], filter[2], filter[3]}, any_order ? Tag::any : Tag::goihw);
    }
};

Finish finish(opkit_call *call) {
    Geometry g(call);
    for (int side = 0; side < 4; side++) {
        if (g.paddings[side] >= g.extent(side / 2)) throw std::invalid_argument("some windows hold only padding");
    }
    return std::strcmp(call->op, "fused_conv2d") == 0 ? read_formula(call) : Finish{};
}

std::string key(opkit_call *call) {
    Geometry g(call);
    return join({g.input, g.input + 4}) + join({g.filter, g.filter + 4}) + join({g.paddings, g.paddings + 4}) +
           join({g.strides[0], g.strides[1], g.dilations[0], g.dilations[1]});
}

// band makes the tile for the output's rows [first, end) of an image.
Tile band(opkit_call *call, const Geometry &g, int64_t image, int64_t first, int64_t end) {
    // The input's rows, of which those beyond the image become the band's padding.
    int64_t top = first * g.strides[0] - g.paddings[0], bottom = top + (end - first - 1) * g.strides[0] + g.extent(0);
    int64_t from = std::max<int64_t>(top, 0), to = std::min(bottom, g.input[1]);
    dnnl::convolution_forward::desc desc(
        dnnl::prop_kind::forward_inference, dnnl::algorithm::convolution_direct,
        floats({1, g.input[3], to - from, g.input[2]}, Tag::nhwc), g.weights(true), bias_of(call),
        floats({1, g.out[3], end - first, g.out[2]}, Tag::nhwc), {g.strides[0], g.strides[1]},
        {g.dilations[0] - 1, g.dilations[1] - 1}, {from - top, g.paddings[2]}, {bottom - to, g.paddings[3]});
    return {dnnl::convolution_forward::primitive_desc(desc, own_scratch(), cpu()),
            (image * g.input[1] + from) * g.input[2] * g.input[3], (image * g.out[1] + first) * g.out[2] * g.out[3]};
}

Plan plan(opkit_call *call) {
    Geometry g(call);
    int64_t rows = g.out[1], pixels = rows * g.out[2];
    int64_t bands = std::min(rows, count_tiles(pixels, pixels * call->in[1]->count));
    Plan plan{g.weights(false), {}};
    for (int64_t image = 0; image < g.out[0]; image++) {
        for (int64_t i = 0; i < bands; i++) plan.tiles.push_back(band(call, g, image, i * rows / bands, (i + 1) * rows / bands));
    }
    return plan;
}

}  // namespace

const Layer convolution{finish, key, plan};
