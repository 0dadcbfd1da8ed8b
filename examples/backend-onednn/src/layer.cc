#include "layer.h"

#include <omp.h>

#include <algorithm>
#include <stdexcept>

namespace {

enum { kInput, kWeights, kBias, kOperand };

// attempt turns an exception into the call's failure. Every way in from opkit leads through it.
template <class F>
int attempt(opkit_call *call, F f) {
    // oneDNN would cut its sums by the number of threads, so opkit's run the tiles instead. The setting is per thread.
    omp_set_num_threads(1);
    try {
        f();
        return 0;
    } catch (const std::exception &e) {
        return opkit_fail(call, "%s", e.what());
    }
}

// packed returns the named form of the weights. make gives a T, and sets its size in bytes.
template <class T, class Make>
const T &packed(opkit_call *call, const std::string &name, Make make) {
    auto fill = [](opkit_call *call, void *context, opkit_form *form) {
        return attempt(call, [&] {
            form->data = new T((*static_cast<Make *>(context))(form->bytes));
            form->release = [](void *data) { delete static_cast<T *>(data); };
        });
    };
    void *data = opkit_packed(call, kWeights, name.c_str(), fill, &make);
    if (!data) throw std::runtime_error("packing failed");  // the call already has the reason
    return *static_cast<T *>(data);
}

const Layer &layer_of(const opkit_call *call) { return *static_cast<const Layer *>(call->context); }

const Plan &plan_of(opkit_call *call) {
    const Layer &layer = layer_of(call);
    return packed<Plan>(call, "plan " + layer.key(call) + (bias_of(call) ? " with a bias" : ""), [&](size_t &bytes) {
        Plan plan = layer.plan(call);
        bytes = plan.tiles.size() << 14;  // a guess: oneDNN does not say what its code takes
        return plan;
    });
}

std::string name_of(const dnnl::memory::desc &desc) {
    const auto &b = desc.data.format_desc.blocking;
    return join(desc.dims()) + join({b.strides, b.strides + desc.data.ndims}) +
           join({b.inner_blks, b.inner_blks + b.inner_nblks}) + join({b.inner_idxs, b.inner_idxs + b.inner_nblks});
}

// reordered names weights by their order, so that all the plans which want one share a copy.
dnnl::memory reordered(opkit_call *call, const dnnl::memory::desc &given, const dnnl::memory::desc &wanted) {
    dnnl::memory from(given, cpu(), call->in[kWeights]->data);
    if (given == wanted) return from;
    return packed<dnnl::memory>(call, name_of(given) + " to " + name_of(wanted), [&](size_t &bytes) {
        dnnl::memory to(wanted, cpu());
        dnnl::stream stream(cpu());
        dnnl::reorder(from, to).execute(stream, from, to);
        stream.wait();
        bytes = wanted.get_size();
        return to;
    });
}

// A Job is a call with all that it needs to run.
struct Job {
    opkit_call *call;
    Finish finish = layer_of(call).finish(call);
    const Plan &plan = plan_of(call);
    std::vector<dnnl::memory> weights;  // for each tile

    explicit Job(opkit_call *call) : call(call) {
        for (const Tile &tile : plan.tiles) {
            auto wanted = tile.desc.weights_desc();
            auto same = std::find_if(weights.begin(), weights.end(), [&](auto &w) { return w.get_desc() == wanted; });
            weights.push_back(same != weights.end() ? *same : reordered(call, plan.weights, wanted));
        }
    }

    void run(int64_t index) const {
        const Tile &tile = plan.tiles[index];
        float *input = static_cast<float *>(call->in[kInput]->data) + tile.input_start;
        float *out = static_cast<float *>(call->out[0]->data) + tile.output_start;
        std::unordered_map<int, dnnl::memory> arguments{
            {DNNL_ARG_SRC, {tile.desc.src_desc(), cpu(), input}},
            {DNNL_ARG_WEIGHTS, weights[index]},
            {DNNL_ARG_DST, {tile.desc.dst_desc(), cpu(), out}},
            {DNNL_ARG_SCRATCHPAD, {tile.desc.scratchpad_desc(), cpu()}},
        };
        if (auto bias = bias_of(call)) arguments[DNNL_ARG_BIAS] = {bias, cpu(), call->in[kBias]->data};
        dnnl::stream stream(cpu());
        tile.primitive.execute(stream, arguments);
        stream.wait();

        size_t count = tile.desc.dst_desc().get_size() / sizeof(float);
        if (finish.residual) {
            const float *residual = static_cast<const float *>(finish.residual->data) + tile.output_start;
            for (size_t i = 0; i < count; i++) out[i] += residual[i];
        }
        if (finish.relu) {
            for (size_t i = 0; i < count; i++) out[i] = out[i] <= 0 ? 0 : out[i];
        }
    }
};

}  // namespace

int accept_layer(opkit_call *call) {
    return attempt(call, [&] {
        if (call->in[kInput]->count == 0 || call->in[kWeights]->count == 0) throw std::invalid_argument("a tensor is empty");
        layer_of(call).finish(call);
    });
}

int pack_layer(opkit_call *call) {
    if (!call->in[kWeights]->constant) return 0;
    return attempt(call, [&] { Job{call}; });
}

int run_layer(opkit_call *call) {
    return attempt(call, [&] {
        Job job(call);
        auto piece = [](opkit_call *call, void *job, int64_t tile, int64_t) {
            return attempt(call, [&] { static_cast<Job *>(job)->run(tile); });
        };
        opkit_parallel(call, job.plan.tiles.size(), 1, piece, &job);
    });
}

const dnnl::engine &cpu() {
    static const dnnl::engine engine(dnnl::engine::kind::cpu, 0);
    return engine;
}

dnnl::primitive_attr own_scratch() {
    dnnl::primitive_attr attr;
    attr.set_scratchpad_mode(dnnl::scratchpad_mode::user);
    return attr;
}

dnnl::memory::desc bias_of(const opkit_call *call) {
    if (call->in_count <= kBias || call->in[kBias]->dtype == OPKIT_UNDEFINED) return {};
    return floats({call->in[kBias]->count}, Tag::x);
}

Finish read_formula(opkit_call *call) {
    std::string formula = opkit_attr_text(call, "formula");
    if (formula.empty() || formula == "relu(x0)") return {nullptr, !formula.empty()};
    for (std::string add : {"add(x0,x1)", "add(x1,x0)"}) {
        if ((formula == add || formula == add + ";relu(t0)") && call->in[kOperand]->count == call->out[0]->count) {
            return {call->in[kOperand], formula != add};
        }
    }
    throw std::invalid_argument("the formula is more than a residual of the output's shape and a ReLU");
}

int64_t count_tiles(int64_t rows, int64_t work) {
    // Each tile reads all the weights, which takes some rows to repay. A power of two suits most numbers of cores.
    constexpr int64_t least_work = 1 << 20, least_rows = 24, ample_rows = 96;
    int64_t tiles = 1;
    while (work / tiles >= 2 * least_work && rows / tiles >= 2 * (tiles == 1 ? least_rows : ample_rows)) tiles *= 2;
    return tiles;
}

std::string join(const Dims &numbers) {
    std::string text = "[";
    for (int64_t n : numbers) text += std::to_string(n) + ' ';
    return text + ']';
}
