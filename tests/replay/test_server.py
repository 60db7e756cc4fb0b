"""Who can reach a server. Each test tries only the servers that it starts."""

import contextlib
import errno
import socket
import subprocess
import sys

import psutil
import pytest

from tests.replay.lessons import LAYOUT, items
from tf_teach.errors import ReplayError
from tf_teach.replay.interface import Table
from tf_teach.replay.reverb_replay import ReverbReplay

pytestmark = pytest.mark.reverb
server = pytest.importorskip("tf_teach.replay.server")

STAYS_CONNECTED = """
import socket, sys
with socket.create_connection(("127.0.0.1", int(sys.argv[1]))):
    print(flush=True)
    sys.stdin.read()
"""


def listening_devices(port):
    return {
        sock.getsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, 16).rstrip(b"\0")
        for sock in server.sockets_on(port)
        if sock.getsockopt(socket.SOL_SOCKET, socket.SO_ACCEPTCONN)
    }


def test_a_runs_server_takes_no_new_connection_and_still_serves_the_run():
    with contextlib.closing(ReverbReplay()) as replay:
        replay.open({"lessons": 4}, seed=0)
        port, table = replay.server.port, Table(replay, "lessons", LAYOUT)
        assert listening_devices(port) == {b"lo"}
        with pytest.raises(TimeoutError):
            socket.create_connection((server.LOOPBACK, port), timeout=0.5)
        table.add(items([1, 2]))
        assert set(table.sample(64)["id"]) == {1, 2}
        assert replay._client.sizes() == {"lessons": 2}
    connections = psutil.Process().net_connections("tcp")
    assert not [c for c in connections if c.status == "LISTEN" and c.laddr.port == port]


@pytest.mark.parametrize("visits", [1, 3])
def test_a_server_that_another_process_reached_first_is_given_up(visits, monkeypatch):
    refuse, visited = server._refuse_new_connections, []

    def visit_then_refuse(port):
        if len(visited) < visits:
            command = [sys.executable, "-S", "-c", STAYS_CONNECTED, str(port)]
            visitor = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
            stack.enter_context(visitor).stdout.readline()
            visited.append(port)
        refuse(port)

    monkeypatch.setattr(server, "_refuse_new_connections", visit_then_refuse)
    with contextlib.ExitStack() as stack:
        if visits == 3:
            with pytest.raises(ReplayError, match="Another process connected"):
                server.start_private({"lessons": 4}, 60)
        else:
            running, client = server.start_private({"lessons": 4}, 60)
            stack.callback(running.stop)
            stack.callback(client.close)
            assert running.port not in visited
        assert not any(map(listening_devices, visited))


def test_a_shared_server_takes_connections_from_this_machine(tmp_path):
    running = server.start_shared([server.uniform_table("lessons", 4)], tmp_path, None, 0, False)
    socket.create_connection((server.LOOPBACK, running.port), timeout=60).close()
    devices = listening_devices(running.port)
    running.stop()
    assert devices == {b"lo"}


def test_on_an_old_kernel_each_server_names_its_own_way_out(monkeypatch, tmp_path):
    def not_permitted(*_):
        raise OSError(errno.EPERM, "Operation not permitted")

    monkeypatch.setattr(server, "_confine_to_loopback", not_permitted)
    with pytest.raises(ReplayError, match=r"Linux 5\.7 .*train\.replay=@InProcessReplay"):
        ReverbReplay().open({"lessons": 4}, seed=0)
    with pytest.raises(ReplayError, match=r"Linux 5\.7 .*--listen_everywhere"):
        server.start_shared([server.uniform_table("lessons", 4)], tmp_path, None, 0, False)
