import functools
import os
import select
import socket
import tracemalloc

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from tests.replay.lessons import LAYOUT, REPLAYS, items
from tf_teach.errors import ReplayError
from tf_teach.replay import rings
from tf_teach.replay.in_process import InProcessReplay
from tf_teach.replay.interface import Table
from tf_teach.replay.reverb_replay import ReverbReplay


@pytest.fixture(params=REPLAYS)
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


@pytest.mark.reverb
def test_a_sample_fetched_ahead_gives_rows_added_since_their_fair_share(tmp_path):
    replay = ReverbReplay()
    replay.open({"lessons": 100}, seed=0)
    table = Table(replay, "lessons", LAYOUT)
    table.add(items(range(3)))
    for size in range(4, 14):
        table.sample(2000)
        table.add(items([size - 1]))
        shares = np.bincount(table.sample(2000)["id"]) / 2000
        np.testing.assert_allclose(shares, [1 / size] * size, atol=0.055)
    table.add(items([13]))
    replay.save(tmp_path / "saved")
    replay.close()
    replay.open({"lessons": 100}, 0, tmp_path / "saved")
    assert set(table.sample(2000)["id"]) == set(range(14))
    replay.close()


@pytest.mark.parametrize("most_added", [1, 3, 12])
@pytest.mark.reverb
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


@pytest.mark.reverb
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


def test_an_empty_table_says_so_at_once(open_table):
    with pytest.raises(ReplayError, match="'lessons' is empty"):
        open_table()[1].sample(2)


@pytest.mark.reverb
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


@pytest.mark.reverb
def test_a_proxy_in_the_environment_is_not_contacted(monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{proxy.getsockname()[1]}")
        monkeypatch.setenv("no_grpc_proxy", "example.invalid")
        replay = ReverbReplay(deadline_seconds=5)
        replay.open({"lessons": 4}, seed=0)
        table = Table(replay, "lessons", LAYOUT)
        table.add(items([1]))
        assert table.sample(1)["id"] == [1]
        assert os.environ["no_grpc_proxy"] == "example.invalid"  # noqa: SIM112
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


@pytest.mark.parametrize("writer", REPLAYS)
def test_either_kind_resumes_the_others_checkpoint(writer, open_table, tmp_path):
    replay = writer()
    replay.open({"lessons": 4}, seed=0)
    Table(replay, "lessons", LAYOUT).add(items(range(6)))
    replay.save(tmp_path / "saved")
    replay.close()
    resumed, table = open_table(tmp_path / "saved")
    table.add(items([6]))
    assert set(table.sample(200)["id"]) == {3, 4, 5, 6}
    assert resumed.repeatable == (writer is type(resumed) is InProcessReplay)
    assert (tmp_path / "saved").stat().st_mode & 0o077 == 0


@given(st.lists(st.integers(1, 9), min_size=1, max_size=6), st.integers(1, 7))
def test_a_resumed_ring_draws_what_it_would_have(tmp_path_factory, batches, capacity):
    folder, draws = tmp_path_factory.mktemp("rings"), []
    for resumes in (False, True):
        replay = InProcessReplay()
        replay.open({"lessons": capacity}, seed=3)
        for number, size in enumerate(batches):
            Table(replay, "lessons", LAYOUT).add(items(10 * number + np.arange(size)))
            if resumes:
                replay.save(folder / str(number))
                replay.open({"lessons": capacity}, 3, folder / str(number))
            draws.append(Table(replay, "lessons", LAYOUT).sample(20)["id"].tolist())
    assert draws[: len(batches)] == draws[len(batches) :]


@pytest.mark.reverb
def test_a_table_is_saved_a_block_at_a_time_and_with_no_deadline(tmp_path, monkeypatch):
    monkeypatch.setattr(rings, "_BLOCK_BYTES", 2**16)
    replay = ReverbReplay()
    replay.open({"lessons": 256}, seed=0)
    replay.add("lessons", np.ones((300, 2**14), np.uint8))
    replay.sample("lessons", 1, 2**14)
    replay._client.flush()
    replay._client.deadline_seconds = 0
    tracemalloc.start()
    replay.save(tmp_path / "saved")
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    replay._client.deadline_seconds = 60
    replay.close()
    assert peak < 256 * 2**14 / 8
    assert sum(len(np.load(path)) for path in (tmp_path / "saved").glob("*.npy")) == 256


@pytest.mark.reverb
def test_a_full_temporary_folder_is_named(monkeypatch):
    monkeypatch.setattr(
        rings.tempfile, "TemporaryFile", functools.partial(open, "/dev/full", "r+b")
    )
    replay = ReverbReplay()
    replay.open({"lessons": 4}, seed=0)
    with pytest.raises(ReplayError, match=r"No space left on device\. .* TMPDIR"):
        Table(replay, "lessons", LAYOUT).add(items([1]))
    replay.close()
