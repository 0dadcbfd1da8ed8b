"""Collects a backend's kernels and ops."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from numpy.typing import DTypeLike

from . import _compiled, _kernels, _ops, _plugin
from ._pb import backend_pb2 as pb
from ._pb import backend_pb2_grpc as pb_grpc
from ._service import Service
from ._tensors import encode_dtype, encode_layout
from ._values import Layout

_Run = TypeVar("_Run", bound=Callable[..., object])
_Compiler = TypeVar("_Compiler", bound=_compiled.Compiler)
_Infer = TypeVar("_Infer", bound=_ops.InferMeta)


class Backend:
    """A set of kernels. The default priority is above that of the bundled backends.

    features are what the CPU must have, such as "avx2".
    """

    def __init__(self, name: str, *, version: str = "", priority: int = 200, features: Sequence[str] = ()) -> None:
        self._description = pb.DescribeResponse(name=name, version=version, priority=priority, features=features)
        self._kernels: list[_kernels.Kernel] = []
        self._later_kernels: list[_kernels.Kernel] = []  # which a host of the first release must not see
        self._compiler: _compiled.Compiler | None = None
        self._ops: dict[str, _ops.InferMeta] = {}

    def kernel(
        self,
        op: str,
        *dtypes: DTypeLike,
        layout: Layout = Layout.ANY,
        min_work: int = 0,
        decline: _kernels.Decline | None = None,
        extensions: Sequence[str] = (),
        batch_only: bool = False,
    ) -> Callable[[_Run], _Run]:
        """Registers the decorated function as op's kernel for each of dtypes.

        It takes the inputs and then the outputs as arrays, which are valid only until it returns, and writes every
        element of the outputs. Its keyword-only parameters are the attributes that it knows.

        decline takes the same with a Meta for each array, and returns why another backend should run the call, or
        None. Calls of less than min_work, in elements for most ops, run in the host. extensions names the later forms
        of a standard op that it handles, as the op reference lists them; it gets no call that uses another.

        With batch_only, the op is served only within a batch. The function is then not called, but handed to the
        compiler with each step, so it may take and give whatever suits that.
        """
        if isinstance(extensions, str):
            raise TypeError(f"extensions is {extensions!r}; want a list of names")
        if not dtypes:
            raise TypeError(f'a kernel needs an op and a dtype, as in @backend.kernel("add", np.float32); got {op!r}')

        def register(function: _Run) -> _Run:
            run, declines = _kernels.Function(function), _kernels.Function(decline) if decline else None
            kernel = _kernels.Kernel(op, run, declines, batch_only)
            described = self._description.later_kernels if batch_only else self._description.kernels
            known = [kernel.run, kernel.decline] if kernel.decline else [kernel.run]
            for dtype in dtypes:
                described.add(
                    op=op,
                    dtype=encode_dtype(dtype),
                    layout=encode_layout(layout),
                    min_work=min_work,
                    declines=decline is not None,
                    attrs=sorted({name for each in known for name in each.attrs}),
                    any_attrs=kernel.run.any_attrs,
                    extensions=extensions,
                    batch_only=batch_only,
                )
                (self._later_kernels if batch_only else self._kernels).append(kernel)
            return function

        return register

    def compiler(self, function: _Compiler) -> _Compiler:
        """Has the decorated function or class take whole batches of a Program's steps.

        It is called with a Batch before that first runs, once for each set of shapes, and returns an Executable or
        raises DeclineError. It may be called concurrently.
        """
        if self._compiler is not None:
            raise TypeError("the backend has a compiler already")
        self._compiler, self._description.compiles = function, True
        return function

    def op(
        self,
        *,
        outputs: Sequence[str] = ("out",),
        dtypes: Sequence[DTypeLike] = (),
        elementwise: bool = False,
        example: str = "",
        cases: Sequence[_ops.Case] = (),
    ) -> Callable[[_Infer], _Infer]:
        """Defines an op by its InferMeta: a pure function that takes a Meta for each input, and returns the outputs'.

        The function gives the op its name and doc. Its keyword-only parameters, which need annotations, are the
        attributes. It refuses a call by raising ArgumentError.

        dtypes are those that the first input may have; none means all. The output of an elementwise op may overwrite
        an input. example holds arguments for opsctl run, and cases are what opsctl test checks the kernels against.
        """

        def register(function: _Infer) -> _Infer:
            op = pb.Op(
                name=function.__name__, dtypes=map(encode_dtype, dtypes), elementwise=elementwise, example=example
            )
            _ops.define(function, op, outputs, cases)
            self._description.ops.append(op)
            self._ops[op.name] = function
            return function

        return register

    def serve(self) -> None:
        """Runs kernels for the host that started this program, and returns when that has no more use for it.

        With the argument --debug the program needs no parent: it prints an address for hosts to attach to, and
        serves until interrupted.
        """
        if self._later_kernels and self._compiler is None:
            raise TypeError(f"the kernel for {self._later_kernels[0].op} is batch_only; want a @backend.compiler too")
        kernels = self._kernels + self._later_kernels
        batches = _compiled.Cache(self._compiler, kernels)
        service = Service(self._description, kernels, self._ops, batches)
        _plugin.serve(lambda server: pb_grpc.add_BackendServiceServicer_to_server(service, server))
        batches.forget()
