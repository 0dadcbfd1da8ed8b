// A layer multiplies input 0 by the weights in input 1, and adds the bias in input 2 if there is one.
// Products and convolutions differ only in how they are cut into tiles.
#pragma once

#include <oneapi/dnnl/dnnl.hpp>
#include <string>
#include <vector>

#include "opkit.h"

#if DNNL_VERSION_MAJOR != 2
#error "this backend is written for oneDNN 2"
#endif

using Dims = dnnl::memory::dims;
using Tag = dnnl::memory::format_tag;

inline dnnl::memory::desc floats(const Dims &dims, Tag tag) { return {dims, dnnl::memory::data_type::f32, tag}; }

// A Tile is a primitive that computes consecutive elements of the output, on one thread.
struct Tile {
    dnnl::primitive_desc desc;
    int64_t input_start, output_start;  // in elements
    dnnl::primitive primitive{desc};
};

struct Plan {
    dnnl::memory::desc weights;  // as the host has them
    std::vector<Tile> tiles;
};

// Finish is what follows the sums. It is done here, since oneDNN's ReLU turns NaN into 0.
struct Finish {
    const opkit_tensor *residual = nullptr;
    bool relu = false;
};

// The functions of a Layer throw to decline a call or to fail it.
struct Layer {
    Finish (*finish)(opkit_call *);
    // key tells apart the plans that one tensor of weights may have.
    std::string (*key)(opkit_call *);
    Plan (*plan)(opkit_call *);
};

extern const Layer convolution, product;

// These are the functions of a kernel whose context is a Layer.
int accept_layer(opkit_call *call);
int pack_layer(opkit_call *call);
int run_layer(opkit_call *call);

const dnnl::engine &cpu();
// own_scratch lets several threads run one primitive at once.
dnnl::primitive_attr own_scratch();
// bias_of describes the bias, or gives the empty description.
dnnl::memory::desc bias_of(const opkit_call *call);
// read_formula takes a fused op's formula, if it is at most a residual and a ReLU.
Finish read_formula(opkit_call *call);
// count_tiles says how to cut so many rows of the output, each a vector over the filters, of so many multiply-adds in all.
int64_t count_tiles(int64_t rows, int64_t work);
std::string join(const Dims &numbers);
