"""Converts attributes. Each kind has one Python type, by which an op's definition also names it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, get_origin

import numpy as np

from ._pb import backend_pb2 as pb
from ._tensors import decode_dtype, decode_literal, encode_dtype, encode_layout, encode_literal
from ._values import IntArray, Layout, Place, Scalar


@dataclass(frozen=True)
class Kind:
    annotation: Any
    field: str  # of pb.Attribute
    to_field: Callable[[Any], Any]
    from_field: Callable[[Any], Any]

    @property
    def number(self) -> pb.AttributeKind.ValueType:
        return pb.AttributeKind.ValueType(pb.Attribute.DESCRIPTOR.fields_by_name[self.field].number)

    def encode(self, value: object) -> pb.Attribute:
        return pb.Attribute(**{self.field: self.to_field(value)})


def _same(value: Any) -> Any:
    return value  # protobuf checks its type and range


# Text need not be valid UTF-8, and must come back as it was.
def _encode_text(text: str) -> bytes:
    return str.encode(text, errors="surrogateescape")


def _decode_text(data: bytes) -> str:
    return data.decode(errors="surrogateescape")


def _encode_scalar(scalar: Scalar) -> pb.Scalar:
    literal = encode_literal(np.asarray(scalar.value))
    return pb.Scalar(dtype=literal.dtype, data=literal.data, from_tensor=scalar.from_tensor)


def _decode_scalar(message: pb.Scalar) -> Scalar | None:
    if message.dtype == pb.DATA_TYPE_UNSPECIFIED:
        return None
    return Scalar(np.frombuffer(message.data, decode_dtype(message.dtype))[0], message.from_tensor)


def _list_of(item: Kind, annotation: Any, field: str) -> Kind:
    return Kind(
        annotation,
        field,
        lambda values: {"values": [item.to_field(value) for value in values]},
        lambda message: tuple(map(item.from_field, message.values)),
    )


_BOOL = Kind(bool, "bool_value", _same, bool)
_INT32 = Kind(np.int32, "int32_value", _same, np.int32)
_INT64 = Kind(int, "int64_value", _same, int)
_FLOAT32 = Kind(np.float32, "float32_value", _same, np.float32)
_FLOAT64 = Kind(float, "float64_value", _same, float)
_STRING = Kind(str, "string_value", _encode_text, _decode_text)
_SCALAR = Kind(Scalar, "scalar", _encode_scalar, _decode_scalar)

KINDS = (
    _BOOL,
    _INT32,
    _INT64,
    _FLOAT32,
    _FLOAT64,
    _STRING,
    _list_of(_BOOL, tuple[bool, ...], "bools"),
    _list_of(_INT32, tuple[np.int32, ...], "int32s"),
    _list_of(_INT64, tuple[int, ...], "int64s"),
    _list_of(_FLOAT32, tuple[np.float32, ...], "float32s"),
    _list_of(_FLOAT64, tuple[float, ...], "float64s"),
    _list_of(_STRING, tuple[str, ...], "strings"),
    _SCALAR,
    _list_of(_SCALAR, tuple[Scalar, ...], "scalars"),
    Kind(
        IntArray,
        "int_array",
        lambda array: pb.IntArray(values=array.values, from_tensor=array.from_tensor),
        lambda message: IntArray(tuple(message.values), message.from_tensor),
    ),
    Kind(
        np.dtype,
        "data_type",
        lambda dtype: pb.DATA_TYPE_UNSPECIFIED if dtype is None else encode_dtype(dtype),
        lambda number: None if number == pb.DATA_TYPE_UNSPECIFIED else decode_dtype(number),
    ),
    Kind(Layout, "layout", encode_layout, Layout),
    Kind(
        Place,
        "place",
        lambda place: pb.Place(name=place.name, device=place.device),
        lambda message: Place(message.name, message.device),
    ),
    Kind(np.ndarray, "tensor", encode_literal, decode_literal),
)
_BY_FIELD = {kind.field: kind for kind in KINDS}


def kind_of(annotation: object) -> Kind:
    for kind in KINDS:
        if kind.annotation in (annotation, get_origin(annotation)):
            return kind
    raise TypeError(
        f"no kind of attribute has the type {annotation}; want bool, int, float, str, np.int32, np.float32, Scalar, "
        "tuple[T, ...] of one of those, IntArray, np.dtype, Layout, Place or Array"
    )


def decode(attribute: pb.Attribute) -> Any:
    field = attribute.WhichOneof("value")
    return None if field is None else _BY_FIELD[field].from_field(getattr(attribute, field))


def decode_all(attributes: Iterable[pb.NamedAttribute]) -> dict[str, Any]:
    return {attribute.name: decode(attribute.value) for attribute in attributes}
