"""An author's mistakes are refused as the backend is defined, with words that name them."""

import numpy as np
import pytest

from opkit_backend import Backend, Case


def unannotated(x, *, k=1): ...
def wrong_default(x, *, k: int = 0.5): ...
def open_ended(x, **attrs): ...
def fine(x, *, k: int = 1): ...


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda b: b.kernel("add"), "needs an op and a dtype"),
        (lambda b: b.kernel("add", object)(fine), "no dtype object; want one of bool"),
        (lambda b: b.op()(unannotated), "op unannotated: attribute k: no kind of attribute"),
        (lambda b: b.op()(wrong_default), "op wrong_default: attribute k: .*float"),
        (lambda b: b.op()(open_ended), r"op open_ended: got \*\*attrs"),
        (lambda b: b.op(cases=[Case("c", [], [], {"j": 1})])(fine), "op fine: case 'c': there is no attribute j"),
        (lambda b: b.op(cases=[Case("c", [np.array(["a"])], [])])(fine), "op fine: case 'c': opkit has no dtype"),
    ],
)
def test_mistake(mistake, message):
    with pytest.raises(TypeError, match=message):
        mistake(Backend("mine"))
