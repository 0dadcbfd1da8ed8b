"""Writes the files beside it with NumPy, safetensors and PyTorch.

expected.json gives, for each file that is readable, its tensors as row-major,
little-endian bytes. Made with numpy 2.4, safetensors 0.8 and torch 2.16.
"""

import base64
import gzip
import json
import os
import pickle
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
import safetensors.torch
import torch
from numpy.typing import DTypeLike, NDArray

os.chdir(os.path.dirname(os.path.abspath(__file__)))
DTYPES = """bool int8 int16 int32 int64 uint8 uint16 uint32 uint64
float16 float32 float64 complex64 complex128""".split()
expected: dict[str, object] = {}


def sample(dtype: DTypeLike, *shape: int) -> NDArray[Any]:
    values = (np.arange(np.prod(shape, dtype=int)) * 37 - 74).reshape(shape)
    kind = np.dtype(dtype).kind
    return np.array(values + 0.5j if kind == "c" else values / 8 if kind == "f" else values).astype(dtype)


def expect(path: str, arrays: dict[str, NDArray[Any]]) -> None:
    expected[path] = {name: describe(a.dtype.name, a) for name, a in arrays.items()}


def describe(dtype: str, array: NDArray[Any]) -> dict[str, object]:
    data = array.astype(array.dtype.newbyteorder("<")).tobytes(order="C")
    return {"dtype": dtype, "shape": array.shape, "data": base64.b64encode(data).decode()}


def npy(path: str, array: NDArray[Any], version: tuple[int, int] | None = None) -> None:
    with open(path, "wb") as f:
        np.lib.format.write_array(f, array, version)
    expect(path, {"": array})


matrix = sample("float32", 2, 3)
npy("matrix.npy", matrix)
npy("vector.npy", sample("bool", 5))
npy("scalar.npy", sample("int64"))
npy("empty.npy", sample("float16", 10, 0, 3))
npy("version2.npy", matrix, (2, 0))
npy("version3.npy", matrix, (3, 0))
npy("fortran.npy", np.asfortranarray(sample(">i2", 2, 3, 1, 4)))

every: dict[str, Any] = {dtype: sample(dtype, 2, 3) for dtype in DTYPES}
np.savez("dtypes.npz", **every)
expect("dtypes.npz", every)
swapped: dict[str, Any] = {dtype: sample(np.dtype(dtype).newbyteorder(">"), 2, 3).T for dtype in DTYPES}
np.savez_compressed("big_endian_fortran_compressed.npz", **swapped)
expect("big_endian_fortran_compressed.npz", swapped)
names: dict[str, Any] = {"couche 1/poids é": matrix, "a.npy": sample("int8", 2)}
np.savez("names.npz", matrix, **names)
expect("names.npz", {"arr_0": matrix, **names})
np.savez("nothing.npz")
expect("nothing.npz", {})
with zipfile.ZipFile("finder.npz", "w", zipfile.ZIP_DEFLATED) as z:  # as macOS compresses a folder
    z.writestr(zipfile.ZipInfo("data/"), "")
    z.writestr(zipfile.ZipInfo("data/X.NPY"), Path("matrix.npy").read_bytes())
    z.writestr(zipfile.ZipInfo("__MACOSX/data/._X.NPY"), "\0\5\26\7")
expect("finder.npz", {"data/X": matrix})

with zipfile.ZipFile("aliases.npz", "w", zipfile.ZIP_DEFLATED) as z:  # every name that NumPy has for these types
    codes = [order + code for code in np.typecodes["All"] for order in ("", "<", ">")]
    aliases = {name: sample(name, 2) for name in (*codes, *np.sctypeDict) if np.dtype(name).name in DTYPES}
    for name, array in aliases.items():
        header = repr({"descr": name, "fortran_order": False, "shape": (2,)}).encode()
        content = b"\x93NUMPY\1\0" + len(header).to_bytes(2, "little") + header + array.tobytes()
        z.writestr(zipfile.ZipInfo(name + ".npy"), content, zipfile.ZIP_DEFLATED)
expect("aliases.npz", dict(np.load("aliases.npz")))

# opkit's first release wrote this file, which has the sizes of its members after their data.
expect("trailing_sizes.npz", dict(np.load("trailing_sizes.npz")))

del every["complex128"]
every.update(scalar=sample("float32"), empty=sample("int32", 0, 2))
safetensors.numpy.save_file(every, "dtypes.safetensors", {"format": "np"})
expect("dtypes.safetensors", every)

# Files in which one tensor is unsupported and the other is readable.
brain = torch.from_numpy(matrix).bfloat16()
safetensors.torch.save_file({"good": brain, "bad": brain.to(torch.float8_e4m3fn)}, "mixed.safetensors")
expected["mixed.safetensors"] = {"good": describe("bfloat16", brain.view(torch.int16).numpy()), "bad": None}
np.savez("mixed.npz", good=matrix, bad=np.array({"epoch": 3}))
expected["mixed.npz"] = {"good": describe("float32", matrix), "bad": None}

# Files to refuse.
np.save("objects.npy", np.array([1, "a"], dtype=object))
np.save("strings.npy", np.array(["a"]))
np.save("structured.npy", np.zeros(1, dtype=[("x", "f4"), ("y", "i4")]))
with open("twice.npy", "wb") as f:
    np.save(f, matrix)
    np.save(f, matrix)
with open("array.pkl", "wb") as f:
    pickle.dump(matrix, f)
with open("matrix.npy.gz", "wb") as f:
    f.write(gzip.compress(Path("matrix.npy").read_bytes(), mtime=0))
torch.save(torch.from_numpy(matrix), "checkpoint.pt")
np.savetxt("table.csv", matrix, fmt="%g", delimiter=",")

Path("expected.json").write_text(
    "{\n" + ",\n".join(f"{json.dumps(k)}: {json.dumps(v)}" for k, v in expected.items()) + "\n}\n"
)
