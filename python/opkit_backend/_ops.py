"""Ops that a backend defines: reads a definition from a function's signature, and answers Infer with it."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal, TypeAlias, get_args, get_origin, get_type_hints

from . import _attributes, _errors
from ._pb import backend_pb2 as pb
from ._tensors import decode_meta, encode_literal, encode_meta
from ._values import ArgumentError, Array, Layout, Meta

InferMeta: TypeAlias = Callable[..., Meta | Sequence[Meta]]


@dataclass(frozen=True)
class Case:
    """A call with its expected outputs. Each element may differ by atol + rtol * |want|."""

    name: str
    inputs: Sequence[Array | None]
    want: Sequence[Array]
    attrs: Mapping[str, object] = field(default_factory=dict)
    atol: float = 0
    rtol: float = 0


def define(function: InferMeta, op: pb.Op, outputs: Sequence[str], cases: Sequence[Case]) -> None:
    """Fills in op's doc, inputs, attributes, outputs and cases."""
    doc = " ".join((inspect.getdoc(function) or "").split("\n\n")[0].split())
    op.doc = doc[:1].lower() + doc[1:]  # it is shown after the op's signature
    hints = get_type_hints(function, include_extras=True)
    kinds: dict[str, _attributes.Kind] = {}
    for name, parameter in inspect.signature(function).parameters.items():
        annotation, doc = hints.get(name), ""
        if get_origin(annotation) is Annotated:
            annotation, doc, *_ = get_args(annotation)
        if parameter.kind is parameter.VAR_KEYWORD:
            raise TypeError(f"op {op.name}: got **{name}; want each attribute as a keyword-only parameter")
        if parameter.kind is not parameter.KEYWORD_ONLY:
            is_list = parameter.kind is parameter.VAR_POSITIONAL
            op.inputs.add(name=name, doc=doc, optional=parameter.default is None, list=is_list)
            continue
        try:
            kinds[name] = _add_attribute(op, parameter, annotation, doc)
        except (TypeError, ValueError, AttributeError) as error:
            raise TypeError(f"op {op.name}: attribute {name}: {error}") from error
    for name in outputs:
        op.outputs.add(name=name, list=get_origin(hints.get("return")) is list)
    for case in cases:
        try:
            op.cases.append(_encode_case(case, kinds))
        except (TypeError, ValueError, AttributeError) as error:
            raise TypeError(f"op {op.name}: case {case.name!r}: {error}") from error


def _add_attribute(op: pb.Op, parameter: inspect.Parameter, annotation: Any, doc: str) -> _attributes.Kind:
    choices = get_args(annotation) if get_origin(annotation) is Literal else ()
    kind = _attributes.kind_of(str if choices else annotation)
    default = None if parameter.default is parameter.empty else kind.encode(parameter.default)
    op.attrs.add(name=parameter.name, doc=doc, kind=kind.number, default_value=default, choices=choices)
    return kind


def _encode_case(case: Case, kinds: Mapping[str, _attributes.Kind]) -> pb.Case:
    if unknown := case.attrs.keys() - kinds.keys():
        raise TypeError(f"there is no attribute {min(unknown)}; the op has {list(kinds)}")
    return pb.Case(
        name=case.name,
        inputs=[pb.Tensor() if array is None else encode_literal(array, Layout.NCHW) for array in case.inputs],
        attrs=[pb.NamedAttribute(name=name, value=kinds[name].encode(value)) for name, value in case.attrs.items()],
        want=[encode_literal(array, Layout.NCHW) for array in case.want],
        abs_tolerance=case.atol,
        rel_tolerance=case.rtol,
    )


def infer(function: InferMeta, request: pb.InferRequest) -> pb.InferResponse:
    try:
        result = function(*map(decode_meta, request.inputs), **_attributes.decode_all(request.attrs))
        outputs = result if isinstance(result, Sequence) else [result]
        if not all(isinstance(output, Meta) for output in outputs):
            raise TypeError(f"the definition returned {result!r}; want a Meta for each output")
        return pb.InferResponse(outputs=map(encode_meta, outputs))
    except ArgumentError as error:
        # An empty error would mean success.
        return pb.InferResponse(error=_errors.fit(str(error)) or "it is refused", error_argument=error.argument)
    except BaseException as error:
        return pb.InferResponse(error=_errors.summary(error))
