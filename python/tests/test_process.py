"""Plays the host to a real plugin process, to check what a real host would paper over by killing it."""

import contextlib
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace

import grpc
import numpy as np
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc

from opkit_backend import Backend
from opkit_backend._pb import backend_pb2 as pb
from opkit_backend._pb import backend_pb2_grpc as pb_grpc

ROOT = Path(__file__).parents[2]
COMMAND = [sys.executable, ROOT / "examples/backend-python/testdata/opkit-backend-awkward"]
ENV = {"PYTHONPATH": str(ROOT / "python")}
PATIENCE = 60


@pytest.fixture
def plugin():
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))  # tmp_path is too long for a socket
        arena = np.memmap(folder / "arena", np.float32, "w+", shape=1024)
        file = stack.enter_context(open(folder / "arena", "r+b"))
        theirs, ours = os.pipe()
        lifeline = stack.enter_context(open(ours, "wb"))
        env = ENV | {
            "OPKIT_PLUGIN": "tensor-kernels",
            "PLUGIN_UNIX_SOCKET_DIR": str(folder),
            "OPKIT_TEST_FOLDER": str(folder),
            "OPKIT_FD_ARENA": str(file.fileno()),
            "OPKIT_FD_LIFELINE": str(theirs),
        }
        process = subprocess.Popen(COMMAND, env=env, pass_fds=[file.fileno(), theirs], stdout=subprocess.PIPE)
        stack.enter_context(process)
        stack.callback(process.kill)
        os.close(theirs)
        address = next(line for line in process.stdout if line.startswith(b"1|1|unix|")).decode().split("|")[3]
        channel = stack.enter_context(grpc.insecure_channel(f"unix:{address}"))
        stub = pb_grpc.BackendServiceStub(channel)
        start = pb.StartRequest(levels=[pb.LEVEL_MAILBOX, pb.LEVEL_SHARED, pb.LEVEL_INLINE], threads=1)
        assert stub.Start(start).level == pb.LEVEL_SHARED
        yield SimpleNamespace(
            process=process, channel=channel, stub=stub, arena=arena, lifeline=lifeline, folder=folder
        )


def relu(run_id=0, out_offset=64):
    """Asks for the backend's first kernel, which waits until it is released."""
    x, out = (pb.Tensor(dtype=pb.DATA_TYPE_FLOAT32, dims=[2], offset=offset, size=8) for offset in (0, out_offset))
    return pb.RunRequest(id=run_id, steps=[pb.Step(kernel=0, inputs=[x], outputs=[out])])


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def enter_kernel(plugin):
    call = plugin.stub.Run.future(relu())
    wait_for((plugin.folder / "entered").exists)
    return call


def test_a_kernel_works_on_the_arena_itself(plugin):
    call = enter_kernel(plugin)
    plugin.arena[:2] = [-1, 5]  # too late for any copy
    (plugin.folder / "released").touch()
    assert not call.result(PATIENCE).HasField("failure")
    assert list(plugin.arena[16:18]) == [0, 5]


def test_health_and_cancel_are_answered_during_long_kernels(plugin):
    running = enter_kernel(plugin)
    waiting = [plugin.stub.Run.future(relu(run_id)) for run_id in range(1, 65)]
    check = health_pb2.HealthCheckRequest(service="plugin")
    answer = health_pb2_grpc.HealthStub(plugin.channel).Check(check, timeout=PATIENCE)
    assert answer.status == health_pb2.HealthCheckResponse.SERVING

    wait_for(lambda: plugin.stub.Cancel(pb.CancelRequest(id=1), timeout=PATIENCE) and waiting[0].done())
    assert "cancelled" in waiting[0].result().failure.message
    assert not running.done()
    (plugin.folder / "released").touch()
    assert not any(call.result(PATIENCE).HasField("failure") for call in [running, *waiting[1:]])


def test_a_tensor_outside_the_arena_is_refused(plugin):
    assert "outside the 4096 bytes" in plugin.stub.Run(relu(out_offset=4092)).failure.message


def run_inline(plugin, *, kept, room=8, uploaded=8):
    """Runs relu on the constant [-1, 5], and gives the output and the result."""
    (plugin.folder / "released").touch()
    run, data = relu(out_offset=8), np.float32([-1, 5]).tobytes()
    run.room, run.steps[0].inputs[0].constant, run.steps[0].inputs[0].kept = room, 7, kept
    header, chunks = pb.InlineHeader(run=run, buffer_size=16, results=[pb.Span(offset=8, size=8)]), []
    if not kept:
        header.upload_size = len(data)
        header.keep.add(constant=7, elements=pb.Span(size=len(data)))
        chunks = [pb.RunInlineRequest(chunk=pb.Chunk(data=data[:uploaded]))]
    *outputs, last = plugin.stub.RunInline(iter([pb.RunInlineRequest(header=header), *chunks]), timeout=PATIENCE)
    return list(np.frombuffer(b"".join(part.chunk.data for part in outputs), np.float32)), last.result


def test_a_constant_is_kept_until_it_is_forgotten(plugin):
    assert run_inline(plugin, kept=False) == ([0, 5], pb.RunResponse(holdings=[pb.Holding(constant=7, size=8)]))
    assert run_inline(plugin, kept=True) == ([0, 5], pb.RunResponse())
    plugin.stub.Forget(pb.ForgetRequest(constants=[7]))
    assert run_inline(plugin, kept=True)[1].failure.kind == pb.Failure.KIND_NOT_KEPT


def test_a_constant_is_not_kept_without_room_or_in_part(plugin):
    output, result = run_inline(plugin, kept=False, room=7)
    assert output == [0, 5]
    assert result.holdings[0].refused
    with pytest.raises(grpc.RpcError, match="4 of 8 bytes"):
        run_inline(plugin, kept=False, uploaded=4)
    assert run_inline(plugin, kept=True)[1].failure.kind == pb.Failure.KIND_NOT_KEPT


def test_a_kernel_lists_its_extensions():
    backend = Backend("mine")
    backend.kernel("add", np.float32, extensions=["wide"])(lambda x, y, out: None)
    assert backend._description.kernels[0].extensions == ["wide"]


def test_shutdown_ends_the_process(plugin):
    plugin.channel.unary_unary("/plugin.GRPCController/Shutdown")(b"", timeout=PATIENCE)
    assert plugin.process.wait(PATIENCE) == 0


def test_the_lifeline_ends_the_process_inside_a_kernel(plugin):
    call = enter_kernel(plugin)
    plugin.lifeline.close()
    assert plugin.process.wait(PATIENCE) == 0
    assert call.exception(PATIENCE).code() == grpc.StatusCode.UNAVAILABLE


def test_run_by_hand():
    result = subprocess.run(COMMAND, env=ENV, capture_output=True, text=True)
    assert result.returncode == 1
    assert "opsctl test --backend" in result.stderr
