import select
import socket

import numpy as np
import psutil
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from tests.replay.lessons import LAYOUT, items
from tf_teach.errors import ReplayError
from tf_teach.replay.in_process import InProcessReplay
from tf_teach.replay.interface import Table
from tf_teach.replay.reverb_replay import ReverbReplay
from tf_teach.replay.server import sockets_on


@pytest.fixture(params=[InProcessReplay, ReverbReplay])
def open_table(request):
    opened = []

    def table(saved=None):
        opened.append(request.param())
        opened[-1].open({"lessons": 4, "other": 4}, seed=0, saved=saved)
        return opened[-1], Table(opened[-1], "lessons", LAYOUT)

    yield table
    for replay in opened:
        replay.close()


def test_keeps_the_newest_items_whole(open_table):
    _, table = open_table()
    table.add(items(range(3)))
    table.add(items(range(3, 6)))
    sample = table.sample(200)
    assert table.size == 4
    assert set(sample["id"]) == {2, 3, 4, 5}
    assert sample["id"].dtype == np.int32
    np.testing.assert_array_equal(sample["steps"], items(sample["id"])["steps"])


def test_nothing_from_before_a_clear_is_ever_sampled(open_table):
    _, table = open_table()
    for session in range(10):
        table.clear()
        table.add(items([session]))
        assert set(table.sample(64)["id"]) == set(table.sample(64)["id"]) == {session}


def test_tables_of_different_widths_share_a_store_and_survive_a_save(open_table, tmp_path):
    replay, table = open_table()
    table.add(items([1, 2]))
    Table(replay, "other", tf.TensorSpec((1,))).add(np.array([[9.0]]))
    table.add(items([3]))
    replay.save(tmp_path / "saved")
    replay, table = open_table(tmp_path / "saved")
    table.add(items([4, 5]))
    assert set(table.sample(200)["id"]) == {2, 3, 4, 5}
    assert Table(replay, "other", tf.TensorSpec((1,))).sample(1).tolist() == [[9.0]]


def test_a_sample_fetched_ahead_gives_rows_added_since_their_fair_share(tmp_path):
    replay = ReverbReplay()
    replay.open({"lessons": 100}, seed=0)
    table = Table(replay, "lessons", LAYOUT)
    table.add(items(range(3)))
    for size in range(4, 14):
        table.sample(4000)
        table.add(items([size - 1]))
        shares = np.bincount(table.sample(4000)["id"]) / 4000
        np.testing.assert_allclose(shares, [1 / size] * size, atol=0.04)
    table.add(items([13]))
    replay.save(tmp_path / "saved")
    replay.close()
    replay.open({"lessons": 100}, 0, tmp_path / "saved")
    assert set(table.sample(4000)["id"]) == set(range(14))
    replay.close()


@pytest.mark.parametrize("most_added", [1, 3, 12])
def test_fetching_ahead_loses_and_repeats_no_row_and_keeps_none_for_long(most_added):
    replay, generator, added = ReverbReplay(), np.random.default_rng(0), 0
    replay.open({"lessons": 80}, seed=0)
    table = Table(replay, "lessons", LAYOUT)
    while added < 200:
        count = generator.integers(1, most_added + 1)
        table.add(items(range(added, added + count)))
        added += count
        assert set(table.sample(50)["id"]) <= set(range(added - 90, added))
    assert table.size == 80
    assert set(table.sample(3000)["id"]) == set(range(added - 80, added))
    replay.close()


def test_samples_fetched_ahead_are_dropped_by_a_clear():
    replay = ReverbReplay()
    replay.open({"lessons": 100}, seed=0)
    table = Table(replay, "lessons", LAYOUT)
    for session in range(4):
        table.clear()
        for _ in range(3):
            table.add(items([session]))
            assert set(table.sample(16)["id"]) == {session}
    assert table.size == 3
    replay.close()


@given(st.lists(st.integers(1, 9), min_size=1, max_size=6), st.integers(1, 7))
def test_the_ring_holds_exactly_the_last_rows_and_repeats_its_draws(batches, capacity):
    draws = []
    for _ in range(2):
        replay, written = InProcessReplay(), 0
        replay.open({"lessons": capacity}, seed=3)
        for size in batches:
            replay.add("lessons", np.arange(written, written + size, dtype=np.uint8)[:, None])
            written += size
        draws.append(replay.sample("lessons", 300, 1).ravel().tolist())
    assert draws[0] == draws[1]
    assert set(draws[0]) == set(range(max(0, written - capacity), written))


def test_reverb_listens_on_the_loopback_device_alone_and_stops():
    replay = ReverbReplay()
    replay.open({"lessons": 4}, seed=0)
    port = replay.server.port
    devices = [
        sock.getsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, 16).rstrip(b"\0")
        for sock in sockets_on(port)
        if sock.getsockopt(socket.SOL_SOCKET, socket.SO_ACCEPTCONN)
    ]
    replay.close()
    assert set(devices) == {b"lo"}
    connections = psutil.Process().net_connections("tcp")
    assert not [c for c in connections if c.status == "LISTEN" and c.laddr.port == port]


def test_an_empty_table_says_so_at_once(open_table):
    with pytest.raises(ReplayError, match="'lessons' is empty"):
        open_table()[1].sample(2)


def test_a_wait_has_a_deadline_and_does_not_blame_an_empty_table():
    replay = ReverbReplay()
    replay.open({"lessons": 4}, seed=0)
    table, replay._client.deadline_seconds = Table(replay, "lessons", LAYOUT), 0.3
    replay.server.stop()
    table.add(items([1]))
    with pytest.raises(ReplayError, match="'lessons'") as error:
        table.sample(2)
    replay.close()
    assert "empty" not in str(error.value)


def test_a_proxy_in_the_environment_is_not_contacted(monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{proxy.getsockname()[1]}")
        monkeypatch.setenv("no_grpc_proxy", "example.invalid")
        replay = ReverbReplay(deadline_seconds=5)
        replay.open({"lessons": 4}, seed=0)
        assert replay.size("lessons") == 0
        replay.close()
        assert select.select([proxy], [], [], 0)[0] == []


SPECS = st.builds(
    tf.TensorSpec,
    st.lists(st.integers(0, 3), max_size=2),
    st.sampled_from([tf.bool, tf.uint8, tf.int32, tf.int64, tf.float16, tf.float32, tf.float64]),
)


@given(st.lists(SPECS, max_size=4), st.integers(1, 3))
def test_items_come_back_bit_for_bit_in_their_own_dtypes(specs, count):
    layout = {"fields": tuple(specs), "id": tf.TensorSpec((), tf.uint8), "nothing": ()}
    generator = np.random.default_rng(0)

    def random_bits(spec):
        shape = [count, *spec.shape, spec.dtype.size]
        bits = generator.integers(2 if spec.dtype.is_bool else 256, size=shape, dtype=np.uint8)
        return bits.view(spec.dtype.as_numpy_dtype)[..., 0]

    added = tf.nest.map_structure(random_bits, layout) | {"id": np.arange(count, dtype=np.uint8)}
    replay = InProcessReplay()
    replay.open({"lessons": 4}, seed=0)
    table = Table(replay, "lessons", layout)
    table.add(added)
    sample = table.sample(5)
    assert sample["nothing"] == ()
    for given_, got in zip(tf.nest.flatten(added), tf.nest.flatten(sample), strict=True):
        expected = given_[sample["id"]]
        assert (got.dtype, got.shape) == (expected.dtype, expected.shape)
        assert got.tobytes() == expected.tobytes()
    assert replay.sample("lessons", 1, 0).size * count == sum(
        field.nbytes for field in tf.nest.flatten(added)
    )


def test_items_of_another_layout_are_refused(open_table):
    replay, table = open_table()
    table.add(items([2**24 + 1]))
    with pytest.raises(ValueError, match="don't match the layout of table 'lessons'"):
        table.add({"id": np.zeros((1, 6)), "steps": np.zeros(1)})
    other = Table(replay, "lessons", tf.TensorSpec((2,)))
    for call in (lambda: other.add(np.zeros((1, 2))), lambda: other.sample(1)):
        with pytest.raises(ReplayError, match="'lessons' have another layout"):
            call()
    assert table.sample(1)["id"].tolist() == [2**24 + 1]
