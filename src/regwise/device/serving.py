"""The main loop of a replay worker."""

import contextlib
from collections.abc import Callable
from typing import Protocol, TypeVar

import msgspec

from regwise.device.protocol import Reply, Request
from regwise.toolchain.worker_process import connection_to_regwise

Opening = TypeVar("Opening")


class AddressTakenError(Exception):
    """This process already uses a recorded address. Another, laid out afresh, may not."""


class Worker(Protocol):
    def answer(self, request: Request) -> Reply: ...


def serve(
    opening: type[Opening], start: Callable[[Opening], Worker], fault: type[Exception]
) -> None:
    """`fault` is what the worker's driver raises."""
    connection = connection_to_regwise()

    def send(reply: Reply) -> None:
        connection.send_bytes(msgspec.msgpack.encode(reply))

    requests: msgspec.msgpack.Decoder[Request] = msgspec.msgpack.Decoder(Request)
    with contextlib.suppress(EOFError):
        try:
            worker = start(msgspec.msgpack.decode(connection.recv_bytes(), type=opening))
            send(Reply())
            while True:
                send(worker.answer(requests.decode(connection.recv_bytes())))
        except AddressTakenError:
            send(Reply(failure="the recorded addresses are in use", address_taken=True))
        except (fault, OSError) as error:
            send(Reply(failure=str(error)))
