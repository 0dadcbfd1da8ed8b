"""Checks the encodings against the vectors that internal/proto/wire/vectors_test.go checks from Go."""

import json
import sys
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

from opkit_backend import Array, IntArray, Layout, Meta, Place, Scalar, _attributes, _tensors
from opkit_backend._pb import backend_pb2 as pb

VECTORS = json.loads((Path(__file__).parents[2] / "kernelapi/proto/testdata/vectors.json").read_text())
DTYPES = """bool int8 int16 int32 int64 uint8 uint16 uint32 uint64
float16 bfloat16 float32 float64 complex64 complex128""".split()

ATTRIBUTES = {
    "bool": (bool, False),
    "int32": (np.int32, np.int32(-(2**31))),
    "int64": (int, 2**63 - 1),
    "float32": (np.float32, np.float32(0.1)),
    "float64": (float, -0.0),
    "string": (str, "é\0\udcff"),
    "bools": (tuple[bool, ...], (True, False)),
    "int32s": (tuple[np.int32, ...], (np.int32(-1), np.int32(2**31 - 1))),
    "int64s": (tuple[int, ...], (-(2**63), 0)),
    "int64s empty": (tuple[int, ...], ()),
    "float32s": (tuple[np.float32, ...], (np.float32(1e-45), np.float32(-np.inf))),
    "float64s": (tuple[float, ...], (0.1, sys.float_info.max)),
    "strings": (tuple[str, ...], ("", "日本")),
    "scalar": (Scalar, Scalar(np.uint64(2**64 - 1))),
    "scalar from tensor": (Scalar, Scalar(ml_dtypes.bfloat16(-1.5), from_tensor=True)),
    "scalars": (tuple[Scalar, ...], (Scalar(np.True_), Scalar(np.complex64(1 - 2j)))),
    "int array": (IntArray, IntArray((2, -1))),
    "int array from tensor": (IntArray, IntArray((3,), from_tensor=True)),
    "dtype": (np.dtype, np.dtype("float16")),
    "dtype undefined": (np.dtype, None),
    "place": (Place, Place("avx2", 3)),
    "tensor 0-d": (Array, np.array(-8, np.int64)),
    "tensor empty": (Array, np.zeros((0, 3), np.float32)),
    **{f"layout {layout.name}": (Layout, layout) for layout in Layout},
    **{f"tensor {dtype}": (Array, np.array([[1, 1, 0], [0, 1, 0]], dtype)) for dtype in DTYPES},
}
METAS = {
    "0-d": Meta((), np.dtype(bool)),
    "unknown dim": Meta((-1, 2, 0, 2**33), np.dtype("float32"), Layout.NHWC),
    "unknown rank": Meta(None, np.dtype("int8")),
    "lod": Meta((5, 2), np.dtype("float64"), lod=((0, 2), (0, 2, 5))),
}


@pytest.mark.parametrize("name", sorted(VECTORS["Attribute"].keys() | ATTRIBUTES.keys()))
def test_attribute(name):
    (annotation, value), vector = ATTRIBUTES[name], VECTORS["Attribute"][name]
    assert _attributes.kind_of(annotation).encode(value).SerializeToString().hex() == vector
    # Unlike ==, repr tells types apart, and -0.0 from 0.0.
    assert repr(_attributes.decode(pb.Attribute.FromString(bytes.fromhex(vector)))) == repr(value)


@pytest.mark.parametrize("name", sorted(VECTORS["Tensor"].keys() | METAS.keys()))
def test_meta(name):
    vector = VECTORS["Tensor"][name]
    assert _tensors.encode_meta(METAS[name]).SerializeToString().hex() == vector
    assert _tensors.decode_meta(pb.Tensor.FromString(bytes.fromhex(vector))) == METAS[name]


def test_order_in_memory_does_not_matter():
    swapped = np.asfortranarray(np.array([[1, 1, 0], [0, 1, 0]], ">f4"))
    encoded = _attributes.kind_of(Array).encode(swapped)
    assert encoded.SerializeToString().hex() == VECTORS["Attribute"]["tensor float32"]
