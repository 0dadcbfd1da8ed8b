"""Uses a server with Triton's own client. serve_test.go starts that server, and names it in SERVER."""

import os
from pathlib import Path

import numpy as np
import pytest
import tritonclient.http as triton
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

DTYPES = "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 float32 float64".split()


@pytest.fixture
def client():
    with triton.InferenceServerClient(os.environ["SERVER"], concurrency=4, network_timeout=600) as client:
        yield client


def tensor(name, array, binary=True):
    described = triton.InferInput(name, array.shape, np_to_triton_dtype(array.dtype))
    return described.set_data_from_numpy(array, binary_data=binary)


def test_health_and_metadata(client):
    assert client.is_server_live()
    assert client.is_server_ready()
    assert client.is_model_ready("pair")
    assert client.is_model_ready("pair", "1")
    assert not client.is_model_ready("absent")
    assert client.get_server_metadata()["extensions"] == ["binary_tensor_data"]
    assert client.get_model_metadata("pair") == {
        "name": "pair",
        "versions": ["1"],
        "platform": "onnx_onnxv1",
        "inputs": [{"name": name, "datatype": "FP32", "shape": [-1, 2]} for name in "ab"],
        "outputs": [{"name": name, "datatype": "FP32", "shape": [-1, 2]} for name in ("sum", "product")],
    }


@pytest.mark.parametrize("binary", [True, False])
@pytest.mark.parametrize("dtype", DTYPES)
def test_every_datatype_comes_back_unchanged(client, dtype, binary):
    limits = None if dtype == "bool" else np.finfo(dtype) if "float" in dtype else np.iinfo(dtype)
    x = np.array([limits.min, limits.max, 0, 1] if limits else [True, False], dtype)
    result = client.infer(dtype, [tensor("x", x, binary)], outputs=[triton.InferRequestedOutput("y", binary)])
    np.testing.assert_array_equal(result.as_numpy("y"), x, strict=True)


def test_bfloat16(client):
    x = np.array([1.5, -(2.0**127)], np.float32)  # which the client narrows and widens
    result = client.infer("bfloat16", [triton.InferInput("x", x.shape, "BF16").set_data_from_numpy(x)])
    np.testing.assert_array_equal(result.as_numpy("y"), x)


def test_what_json_has_no_number_for(client):
    x = np.array([np.nan, np.inf, -np.inf, 0.1], np.float32)
    result = client.infer("float32", [tensor("x", x)], outputs=[triton.InferRequestedOutput("y", False)])
    np.testing.assert_array_equal(result.as_numpy("y"), x, strict=True)


@pytest.mark.parametrize("compression", [None, "gzip", "deflate"])
@pytest.mark.parametrize("rows", [0, 3, 20_000])
def test_binary_and_json_mix(client, rows, compression):
    a, b = np.random.default_rng(1).standard_normal((2, rows, 2), np.float32)
    result = client.infer(
        "pair",
        [tensor("b", b, binary=False), tensor("a", a)],
        outputs=[triton.InferRequestedOutput("product", False), triton.InferRequestedOutput("sum")],
        request_id='a "quoted" id',
        request_compression_algorithm=compression,
        response_compression_algorithm=compression,
    )
    assert result.get_response()["id"] == 'a "quoted" id'
    np.testing.assert_array_equal(result.as_numpy("sum"), a + b)
    np.testing.assert_array_equal(result.as_numpy("product"), a * b)


def test_requests_at_once_get_their_own_answers(client):
    pending = [client.async_infer("int32", [tensor("x", np.array([i], np.int32))]) for i in range(20)]
    assert [request.get_result().as_numpy("y")[0] for request in pending] == list(range(20))


def test_a_paddle_program_gives_what_opsctl_run_does(client):
    assert client.get_model_metadata("paddle")["platform"] == "paddle_pir"
    inputs = np.load(Path(os.environ["PADDLE"]) / "0" / "inputs.npz")
    result = client.infer("paddle", [tensor(name, array) for name, array in inputs.items()])
    outputs = result.get_response()["outputs"]
    assert outputs
    for i, output in enumerate(outputs):
        want = np.load(Path(os.environ["WANT"]) / f"{i}.npy")
        np.testing.assert_array_equal(result.as_numpy(output["name"]), want, strict=True)


@pytest.mark.parametrize(
    ("model", "x", "status", "cause"),
    [
        ("absent", np.zeros(1, np.int8), "404", 'no model "absent"'),
        ("int8", np.zeros(1, np.float32), "400", "got float32[1]; want int8[-1]"),
        ("int8", np.zeros(16 << 20, np.int8), "413", "--max-body"),
    ],
)
def test_errors_reach_the_caller(client, model, x, status, cause):
    with pytest.raises(InferenceServerException) as raised:
        client.infer(model, [tensor("x", x)])
    assert raised.value.status() == status
    assert cause in raised.value.message()
    assert client.is_server_ready()
