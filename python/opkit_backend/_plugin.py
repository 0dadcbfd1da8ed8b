"""Starts and stops a plugin as go-plugin expects: the handshake, health, Shutdown and the lifeline."""

import contextlib
import io
import os
import signal
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc

_CORE_VERSION, _PROTOCOL_VERSION = 1, 1
_MAX_MESSAGE_SIZE = 64 << 20
_GRACE_SECONDS = 0.1

_RAN_BY_HAND = """\
{name} is a backend for opkit: a plugin that runs tensor kernels.
A host program starts it. To check it, run: opsctl test --backend {path}"""


def inherited(name: str) -> int | None:
    """Gives the descriptor that the host passed under name, and keeps it from programs that a kernel starts."""
    number = os.environ.get(f"OPKIT_FD_{name}", "")
    if not number.isdecimal():
        return None
    os.set_inheritable(int(number), False)
    return int(number)


def serve(register: Callable[[grpc.Server], None]) -> None:
    """Serves until the host asks the plugin to stop. Ends the process if the host dies, or if none started it."""
    if sys.platform == "win32":
        sys.exit("Python backends need Unix sockets; use Linux or macOS")
    if "--debug" in sys.argv[1:]:
        _serve_for_debugger(register)
        return
    if os.environ.get("OPKIT_PLUGIN") != "tensor-kernels":
        sys.exit(_RAN_BY_HAND.format(name=os.path.basename(sys.argv[0]), path=sys.argv[0]))
    if (lifeline := inherited("LIFELINE")) is not None:
        threading.Thread(target=_exit_at_end_of, args=[lifeline], daemon=True).start()
    if isinstance(sys.stdout, io.TextIOWrapper):  # what a kernel prints goes to the host's log, even its last words
        sys.stdout.reconfigure(line_buffering=True, errors="backslashreplace")
    sys.stdout.flush()
    address = os.path.join(os.environ["PLUGIN_UNIX_SOCKET_DIR"], "plugin")
    with _listening(register, address) as shutdown:
        # The first newline ends whatever has been printed, and the descriptor outlasts a replaced sys.stdout.
        os.write(1, os.fsencode(f"\n{_CORE_VERSION}|{_PROTOCOL_VERSION}|unix|{address}|grpc\n"))
        shutdown.wait()


def _serve_for_debugger(register: Callable[[grpc.Server], None]) -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with tempfile.TemporaryDirectory(prefix="opkit-debug-") as folder, contextlib.suppress(KeyboardInterrupt):
        address = os.path.join(folder, "plugin")
        with _listening(register, address) as shutdown:
            print("The backend is waiting for hosts to attach, at this address:", file=sys.stderr)
            print(address, flush=True)
            # A signal may land on one of gRPC's threads, and its handler then waits for this one to wake.
            while not shutdown.wait(_GRACE_SECONDS):
                pass


@contextlib.contextmanager
def _listening(register: Callable[[grpc.Server], None], address: str) -> Iterator[threading.Event]:
    """Runs a server, and gives an event that is set when the host calls Shutdown."""
    shutdown = threading.Event()

    def on_shutdown(request: bytes, context: grpc.ServicerContext) -> bytes:
        shutdown.set()
        return b""

    controller: grpc.GenericRpcHandler = grpc.method_handlers_generic_handler(
        "plugin.GRPCController", {"Shutdown": grpc.unary_unary_rpc_method_handler(on_shutdown)}
    )
    # Threads are made on demand. A limit would let calls in flight keep a health check waiting.
    server = grpc.server(
        ThreadPoolExecutor(max_workers=sys.maxsize),
        handlers=[controller],
        options=[(f"grpc.max_{way}_message_length", _MAX_MESSAGE_SIZE) for way in ("send", "receive")],
    )
    checks = health.HealthServicer()
    checks.set("plugin", health_pb2.HealthCheckResponse.SERVING)
    health_pb2_grpc.add_HealthServicer_to_server(checks, server)
    register(server)
    server.add_insecure_port(f"unix:{address}")
    server.start()
    try:
        yield shutdown
    finally:
        server.stop(_GRACE_SECONDS).wait()


def _exit_at_end_of(lifeline: int) -> None:
    while os.read(lifeline, 1):
        pass
    os._exit(0)  # sys.exit would wait for a kernel that is stuck
