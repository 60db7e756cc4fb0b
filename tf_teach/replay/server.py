"""Starts Reverb servers, and limits who can reach them.

Reverb listens on every interface, with no authentication and no option to change either. So the
limits are set on its sockets, once it has opened them.
"""

from __future__ import annotations

import contextlib
import ctypes
import os
import socket
import struct
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import psutil
import reverb

from tf_teach.errors import ReplayError
from tf_teach.replay.client import ReverbClient

LOOPBACK = "127.0.0.1"
_ATTEMPTS = 3
_SO_ATTACH_FILTER = 26
_DROP_EVERY_PACKET = struct.pack("HBBI", 0x06, 0, 0, 0)  # The BPF program `return 0`.


def uniform_table(name: str, capacity: int, **options: Any) -> reverb.Table:
    """First in, first out, and sampled uniformly. `options` go to `reverb.Table`."""
    selectors, limiter = reverb.selectors, reverb.rate_limiters.MinSize(1)
    return reverb.Table(name, selectors.Uniform(), selectors.Fifo(), capacity, limiter, **options)


def start_private(
    capacities: Mapping[str, int], deadline_seconds: float
) -> tuple[reverb.Server, ReverbClient]:
    """An empty server, and the only client that it will ever have.

    The client connects, and the listening socket then drops every packet. If anyone else got in
    before that, the server is given up, while it still holds nothing, and another is started.
    """
    for _ in range(_ATTEMPTS):
        with tempfile.TemporaryDirectory() as unused, contextlib.ExitStack() as undo:
            # Reverb refuses to start with no table.
            tables = [uniform_table(*table) for table in (capacities or {"unused": 1}).items()]
            server = reverb.Server(tables, None, reverb.checkpointers.DefaultCheckpointer(unused))
            undo.callback(server.stop)
            with _or_refuse("--gin_param='train.replay=@InProcessReplay()', which needs no server"):
                _confine_to_loopback(server.port)
                client = ReverbClient(f"{LOOPBACK}:{server.port}", deadline_seconds)
                undo.callback(client.close)
                client.sizes()
                _refuse_new_connections(server.port)
            if _talks_only_to_itself(server.port) and not any(client.sizes().values()):
                undo.pop_all()
                return server, client
    raise ReplayError(
        f"Another process connected to this run's replay server as it started, {_ATTEMPTS} times "
        "in a row. Add --gin_param='train.replay=@InProcessReplay()', which needs no server."
    )


def start_shared(
    tables: Sequence[reverb.Table],
    checkpoints: Path,
    saved: Path | None,
    port: int,
    listen_everywhere: bool,
) -> reverb.Server:
    """Starts a server that any process of this machine can reach.

    Args:
        tables: What it serves.
        checkpoints: Where it writes its checkpoints.
        saved: One of those to start from.
        port: Any free one if 0.
        listen_everywhere: Leaves it open to other machines too.
    """
    try:  # gRPC would silently share a port with another server.
        socket.create_server((LOOPBACK, port)).close()
    except OSError as error:
        cause = os.strerror(error.errno or 0)
        raise ReplayError(f"Can't listen on port {port}: {cause}.") from error
    checkpointer = reverb.checkpointers.DefaultCheckpointer(
        str(checkpoints), fallback_checkpoint_path=str(saved) if saved else None
    )
    server = reverb.Server(tables, port or None, checkpointer)
    with contextlib.ExitStack() as undo:
        undo.callback(server.stop)
        if not listen_everywhere:
            with _or_refuse("--listen_everywhere, if you trust all who can reach the port"):
                _confine_to_loopback(server.port)
        undo.pop_all()
    return server


def sockets_on(port: int) -> Iterator[socket.socket]:
    """Duplicates of this process's TCP sockets on a local port."""
    for connection in psutil.Process().net_connections("tcp"):
        if connection.laddr.port == port:
            with socket.fromfd(*connection[:3]) as duplicate:
                yield duplicate


@contextlib.contextmanager
def _or_refuse(remedy: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ReplayError(
            f"Could not limit who reaches the Reverb server ({error}). That needs Linux 5.7 or "
            f"later. Run the same command with {remedy}."
        ) from error


def _confine_to_loopback(port: int) -> None:
    # Every socket on the port, so that a peer who connected in the first instant is cut off too.
    confined = 0
    for sock in sockets_on(port):
        sock.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"lo")
        confined += 1
    if not confined:
        raise OSError(f"no socket found on port {port}")


def _refuse_new_connections(port: int) -> None:
    program = ctypes.create_string_buffer(_DROP_EVERY_PACKET)
    one_instruction = struct.pack("HP", 1, ctypes.addressof(program))
    for sock in sockets_on(port):
        if sock.getsockopt(socket.SOL_SOCKET, socket.SO_ACCEPTCONN):
            sock.setsockopt(socket.SOL_SOCKET, _SO_ATTACH_FILTER, one_instruction)


def _talks_only_to_itself(port: int) -> bool:
    """Whether this process holds both ends of every connection to the port."""
    # The machine's whole list also has the connections that the server has yet to accept.
    everyones, own = psutil.net_connections("tcp"), psutil.Process().net_connections("tcp")

    def served(connections: list[Any]) -> set[tuple[str, int]]:
        live = [x for x in connections if x.raddr and x.status != psutil.CONN_TIME_WAIT]
        return {_endpoint(x.raddr) for x in live if x.laddr.port == port}

    clients = {_endpoint(x.laddr) for x in own if x.raddr and x.raddr.port == port}
    return served(everyones) == served(own) == clients


def _endpoint(address: Any) -> tuple[str, int]:
    return address.ip.removeprefix("::ffff:"), address.port
