"""msgpack-rpc over TCP, as AirSim uses it: `[0, id, method, arguments]` is answered by `[1, id, error, result]`."""

import itertools
import socket
import socketserver
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import msgpack

from kosim.errors import SimulatorError

_REQUEST, _REPLY = 0, 1
_CHUNK_BYTES = 1 << 20
_MAX_REPLY_BYTES = 1 << 30
_MAX_REQUEST_BYTES = 1 << 24

Handler = Callable[[str, list[Any]], Any]
"""Gives a call's result, or a function that waits for it. A SimulatorError becomes the reply's error."""


class RpcClient:
    """For one thread. A lost or silent connection is an OSError, and a refused call a SimulatorError."""

    def __init__(self, host: str, port: int, timeout_s: float) -> None:
        self._socket = socket.create_connection((host, port), timeout_s)
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._unpacker = msgpack.Unpacker(max_buffer_size=_MAX_REPLY_BYTES, unicode_errors="replace")
        self._ids = itertools.count()
        self._replies: dict[int, tuple[Any, Any]] = {}

    def start(self, method: str, *arguments: Any) -> int:
        call = next(self._ids)
        self._socket.sendall(msgpack.packb([_REQUEST, call, method, arguments]))
        return call

    def has_reply(self, call: int) -> bool:
        """Whether it came in while another was waited for."""
        return call in self._replies

    def result(self, call: int) -> Any:
        while call not in self._replies:
            if not (chunk := self._socket.recv(_CHUNK_BYTES)):
                raise ConnectionError("the connection was closed")
            try:
                self._unpacker.feed(chunk)
                for _, answered, error, result in self._unpacker:
                    self._replies[answered] = error, result
            except (msgpack.UnpackException, TypeError, ValueError) as fault:
                raise ConnectionError("what answers there does not speak msgpack-rpc") from fault
        error, result = self._replies.pop(call)
        if error is not None:
            raise SimulatorError(f"the simulator refused a call: {' '.join(str(error).split())}")
        return result

    def call(self, method: str, *arguments: Any) -> Any:
        return self.result(self.start(method, *arguments))

    def close(self) -> None:
        self._socket.close()


class RpcServer(socketserver.ThreadingTCPServer):
    """Listens on the loopback interface only, with a thread for each client."""

    allow_reuse_address = True

    def __init__(self, port: int, handler: Handler) -> None:
        self._handler = handler
        self._clients: set[socket.socket] = set()
        self._thread = threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True)
        try:
            super().__init__(("127.0.0.1", port), socketserver.BaseRequestHandler)
        except (OSError, OverflowError) as error:
            raise SimulatorError(f"the simulator cannot listen on port {port}: {error}") from error

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        if self._thread.is_alive():
            self.shutdown()
        for client in self._clients.copy():
            with suppress(OSError):
                client.shutdown(socket.SHUT_RDWR)
        self.server_close()

    def verify_request(self, request: Any, client_address: Any) -> bool:
        self._clients.add(request)
        return True

    def finish_request(self, request: Any, client_address: Any) -> None:
        """Serve one client until it leaves, or sends something that is not a request."""
        unpacker, sending = msgpack.Unpacker(max_buffer_size=_MAX_REQUEST_BYTES), threading.Lock()

        def answer(call: int, work: Callable[..., Any], *arguments: Any) -> None:
            try:
                error, result = None, work(*arguments)
            except SimulatorError as refusal:
                error, result = str(refusal), None
            if callable(result):
                threading.Thread(target=answer, args=(call, result), daemon=True).start()
                return
            with sending, suppress(OSError):
                request.sendall(msgpack.packb([_REPLY, call, error, result]))

        try:
            with suppress(OSError, msgpack.UnpackException, ValueError):
                request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                while chunk := request.recv(_CHUNK_BYTES):
                    unpacker.feed(chunk)
                    for message in unpacker:
                        match message:
                            case [0, int(call), str(method), list(arguments)]:
                                answer(call, self._handler, method, arguments)
                            case _:
                                return
        finally:
            self._clients.discard(request)
