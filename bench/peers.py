"""Times one library for the Go driver: peers.py LIBRARY THREADS.

A spelling is an expression, so that no function call is timed with it. It sees the inputs
x, y and b, the output z, the workload's dims, their first n, and the row's scratch s.
"""

import importlib
import math
import timeit
from typing import Any

import numpy as np
from timing import answer, free_threads, measure, spread_threads

Names = dict[str, Any]
Array = np.typing.NDArray[Any]

NEIGHBOURS = 10

NUMPY = {
    "add": ["add(x, y, z)"],
    "add_relu": ["maximum(add(x, y, z), 0, out=z)"],
    "full": ["(z.fill(1.5), z)[1]"],
    "eye": ["eye(n, dtype=float32)", "(z.fill(0), fill_diagonal(z, 1), z)[2]"],
    "tril_indices": ["tril_indices(n, 0, dims[1])"],
    "uniform": ["rng.random(out=z, dtype=float32)"],
    "gaussian": ["rng.standard_normal(out=z, dtype=float32)"],
    "randint": ["rng.integers(0, 1000, n)"],
    "randperm": ["rng.permutation(n)"],
    "transpose": ["(copyto(z, x.transpose(perm)), z)[1]"],
    "rowwise_add": ["add(x, y, z)"],
    "rowwise_sum": ["x.sum(1, out=z)"],
    "colwise_sum": ["x.sum(0, out=z)"],
    "matmul": ["matmul(x, y, z)", "dot(x, y, z)"],
    "search": ["sort(take_along_axis(matmul(x, y.T, s), argpartition(s, -k)[:, -k:], 1))[:, ::-1]"],
}

TORCH = {
    "add": ["add(x, y, out=z)"],
    "add_relu": ["add(x, y, out=z).relu_()"],
    "full": ["z.fill_(1.5)"],
    "eye": ["eye(n, out=z)"],
    "tril_indices": ["tril_indices(*dims)"],
    "uniform": ["z.uniform_()"],
    "gaussian": ["z.normal_()"],
    # The first redraws the whole tensor until every value fits. The second inverts the distribution, as opkit does.
    "truncated_gaussian_random": [
        "nn.init.trunc_normal_(z)",
        "z.uniform_(-0.9544997, 0.9544997).erfinv_().mul_(2**0.5)",
    ],
    "randint": ["z.random_(0, 1000)"],
    "randperm": ["randperm(n, out=z)"],
    "transpose": ["z.copy_(x.permute(perm))", "x.permute(perm).contiguous()"],
    "rowwise_add": ["add(x, y, out=z)"],
    "rowwise_sum": ["sum(x, 1, out=z)"],
    "colwise_sum": ["sum(x, 0, out=z)"],
    "matmul": ["mm(x, y, out=z)"],
    "softmax": ["softmax(x, -1, out=z)", "softmax(x, -1)"],
    "layer_norm": ["layer_norm(x, dims[1:], y, b)"],
    "gelu": ["nn.functional.gelu(x, out=z)", "nn.functional.gelu(x)"],
    "search": ["topk(mm(x, y.T, out=s), k)[0]", "topk(mm(y, x.T).T, k)[0]"],
}

PADDLE = {
    "add": ["add(x, y, out=z)", "x + y"],
    "add_relu": ["nn.functional.relu_(add(x, y, out=z))", "nn.functional.relu_(x + y)"],
    "full": ["z.fill_(1.5)", "full(dims, 1.5)"],
    "eye": ["eye(n, out=z)", "eye(n)"],
    "tril_indices": ["tril_indices(*dims)"],
    "uniform": ["z.uniform_(0, 1)", "rand(dims)"],
    "gaussian": ["z.normal_()", "randn(dims)"],
    "truncated_gaussian_random": ["(nn.initializer.TruncatedNormal()(z), z)[1]"],
    "randint": ["randint(0, 1000, dims)"],
    "randperm": ["randperm(n)"],
    "transpose": ["transpose(x, perm).contiguous()"],
    "rowwise_add": ["add(x, y, out=z)", "x + y"],
    "rowwise_sum": ["sum(x, 1)"],
    "colwise_sum": ["sum(x, 0)"],
    "matmul": ["matmul(x, y, out=z)", "matmul(x, y)"],
    "softmax": ["nn.functional.softmax(x)"],
    "layer_norm": ["nn.functional.layer_norm(x, dims[1:], y, b)"],
    "gelu": ["nn.functional.gelu(x)"],
}

ONNX_GRAPHS = {
    "matmul": "z = MatMul(x, y)",
    "softmax": "z = Softmax(x)",
    "layer_norm": "z = LayerNormalization(x, y, b)",
    "gelu": "z = Gelu(x)",
    "search": f"k = Constant<value_ints=[{NEIGHBOURS}]>() s = Gemm<transB=1>(x, y) z, i = TopK(s, k)",
}


def allocate(shape: list[int], dtype: str) -> Array:
    """Returns memory as good as opkit's: aligned, and on huge pages if large."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.empty(size + 64, np.uint8)
    start = -raw.ctypes.data % 64
    return raw[start : start + size].view(dtype).reshape(shape)


class Peer:
    """A library, and the workload that it has been prepared for."""

    def __init__(self, library: str, threads: int) -> None:
        module, self.spellings = {
            "NumPy": ("numpy", NUMPY),
            "PyTorch": ("torch", TORCH),
            "Paddle": ("paddle", PADDLE),
            "ONNX Runtime": (
                "onnxruntime",
                {op: ["(run(binding), z)[1]"] for op in ONNX_GRAPHS},
            ),
        }[library]
        self.library, self.threads = library, threads
        self.module = importlib.import_module(module)
        self.wrap: Any = np.asarray
        if library == "PyTorch":
            self.module.set_num_threads(threads)
            self.module.set_grad_enabled(False)
            self.wrap = self.module.from_numpy
        elif library == "Paddle":
            self.module.base.core.set_num_threads(threads)
            self.module.set_grad_enabled(False)
            self.wrap = self.module.to_tensor
        self.names: Names = {}
        self.op = self.spelling = ""

    def version(self) -> str:
        return str(self.module.__version__)

    def prepare(
        self,
        op: str,
        dims: list[int],
        dtype: str,
        inputs: list[Names],
        shape: list[int],
    ) -> bool:
        """Loads the inputs, and picks the fastest spelling if there is one."""
        if op not in self.spellings:
            return False
        arrays = {}
        for name, source in zip("xyb", inputs, strict=False):
            arrays[name] = allocate(source["shape"], dtype)
            with open(source["path"], "rb") as file:
                file.readinto(arrays[name].data)
        self.op = op
        self.names = vars(self.module) | {
            "z": self.wrap(allocate(shape, dtype)),
            "dims": dims,
            "n": dims[0],
            "k": NEIGHBOURS,
            "perm": [0, 2, 3, 1] if len(dims) == 4 else [1, 0],
            "rng": np.random.default_rng(),
        }
        self.names |= {name: self.wrap(array) for name, array in arrays.items()}
        if op == "search":
            self.names["s"] = self.wrap(allocate([dims[0], dims[2]], dtype))
        if self.library == "ONNX Runtime":
            self.bind_graph(arrays)
        self.spelling, *others = self.spellings[op]
        spread_threads(self.threads, lambda: self.time(0.01, 0, fewest=1))
        if others:
            trials = [(self.time(0.01, 0, s), s) for s in self.spellings[op] * 2]
            self.spelling = min(trials)[1]
        return True

    def bind_graph(self, inputs: dict[str, Array]) -> None:
        def declare(name: str) -> str:
            return f"float{list(self.names[name].shape)} {name}"

        model = importlib.import_module("onnx.parser").parse_model(
            '<ir_version: 10, opset_import: ["": 20]>'
            f"row ({', '.join(map(declare, inputs))}) => ({declare('z')})"
            f"{{ {ONNX_GRAPHS[self.op]} }}"
        )
        options = self.module.SessionOptions()
        options.intra_op_num_threads = self.threads
        session = self.module.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
        binding, z = session.io_binding(), self.names["z"]
        for name, array in inputs.items():
            binding.bind_cpu_input(name, array)
        binding.bind_output("z", "cpu", 0, z.dtype, z.shape, z.ctypes.data)
        self.names |= {"run": session.run_with_iobinding, "binding": binding}

    def time(self, turn: float, pause: float, spelling: str = "", fewest: int = 3) -> float:
        timer = timeit.Timer(spelling or self.spelling, globals=self.names)
        return measure(timer, turn, pause, fewest)

    def save(self, path: str) -> None:
        result = np.asarray(eval(self.spelling, self.names))
        if self.op == "uniform":  # opkit draws from [-1, 1), the peers from [0, 1)
            result = result * 2 - 1
        np.ascontiguousarray(result).tofile(path)

    def release(self) -> None:
        self.names.clear()
        free_threads()


if __name__ == "__main__":
    answer(Peer)
