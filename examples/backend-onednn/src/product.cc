// matmul, linear and fused_linear, as rows times one matrix. A tile is a band of the rows.
#include <stdexcept>

#include "layer.h"

namespace {

bool is(const opkit_call *call, const std::string &op) { return call->op == op; }

struct Geometry {
    bool transposed;  // the weights are [columns, depth]
    int64_t depth, columns, rows;

    explicit Geometry(opkit_call *call)
        : transposed(opkit_attr_int(call, is(call, "matmul") ? "transpose_y" : "transpose_weight")),
          depth(call->in[1]->dims[transposed]),
          columns(call->in[1]->dims[!transposed]),
          rows(call->in[0]->count / depth) {}
};

Finish finish(opkit_call *call) {
    if (is(call, "fused_linear")) return read_formula(call);
    if (is(call, "linear")) {
        std::string activation = opkit_attr_text(call, "activation");
        if (activation != "none" && activation != "relu") throw std::invalid_argument("the activation is " + activation);
        return {nullptr, activation == "relu"};
    }
    if (call->in[1]->rank != 2) throw std::invalid_argument("y is not one matrix");
    if (opkit_attr_int(call, "transpose_x")) throw std::invalid_argument("x is transposed");
    return {};
}

std::string key(opkit_call *call) {
    Geometry g(call);
    return join({g.rows, g.depth, g.transposed});
}

Plan plan(opkit_call *call) {
    Geometry g(call);
    Plan plan{floats({g.columns, g.depth}, g.transposed ? Tag::oi : Tag::io), {}};
    int64_t bands = count_tiles(g.rows, g.rows * g.depth * g.columns);
    for (int64_t i = 0; i < bands; i++) {
        int64_t first = i * g.rows / bands, rows = (i + 1) * g.rows / bands - first;
        dnnl::inner_product_forward::desc desc(dnnl::prop_kind::forward_inference, floats({rows, g.depth}, Tag::nc),
                                               floats({g.columns, g.depth}, Tag::any), bias_of(call),
                                               floats({rows, g.columns}, Tag::nc));
        plan.tiles.push_back({dnnl::inner_product_forward::primitive_desc(desc, own_scratch(), cpu()), first * g.depth,
                              first * g.columns});
    }
    return plan;
}

}  // namespace

const Layer product{finish, key, plan};
