"""Replay that version 0.1.0 saved: `lessons` holds items 3 to 6, and `other` one 9."""

import contextlib
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

from tests.replay.lessons import LAYOUT, REPLAYS, items
from tf_teach.errors import ReplayError
from tf_teach.replay import rings
from tf_teach.replay.in_process import InProcessReplay
from tf_teach.replay.interface import Table

FORMAT_1 = Path(__file__).parent.parent / "data/replay_format_1"


@pytest.fixture(autouse=True)
def _several_blocks(monkeypatch):
    monkeypatch.setattr(rings, "_BLOCK_BYTES", 60)


def opened(kind, saved):
    replay = kind()
    replay.open({"lessons": 4, "other": 4}, 0, saved)
    return contextlib.closing(replay)


@pytest.mark.parametrize("writer", ["reverb", "in_process"])
@pytest.mark.parametrize("kind", REPLAYS)
def test_rows_keep_their_values_and_order_through_an_early_checkpoint(kind, writer, tmp_path):
    with opened(kind, FORMAT_1 / writer) as replay:
        assert Table(replay, "other", tf.TensorSpec((1,))).sample(1).tolist() == [[9.0]]
        replay.save(tmp_path / "saved")
    with opened(kind, tmp_path / "saved") as replay:
        assert Table(replay, "other", tf.TensorSpec((1,))).size == 1
        Table(replay, "lessons", LAYOUT)
        table = Table(replay, "lessons", LAYOUT, lambda rows: pytest.fail("Converted twice."))
        sample = table.sample(200)
        assert set(sample["id"]) == {3, 4, 5, 6}
        np.testing.assert_array_equal(sample["steps"], items(sample["id"])["steps"])
        table.add(items([7, 8]))
        assert set(table.sample(200)["id"]) == {5, 6, 7, 8}


def test_in_process_replay_goes_on_with_the_draws_that_version_1_made():
    with opened(InProcessReplay, FORMAT_1 / "in_process") as replay:
        table = Table(replay, "lessons", LAYOUT)
        table.add(items([7]))
        assert table.sample(12)["id"].tolist() == [7, 7, 4, 6, 5, 6, 4, 7, 4, 7, 6, 7]


@pytest.mark.parametrize("writer", ["reverb", "in_process"])
def test_a_new_layout_brings_its_own_conversion(writer):
    layout = tf.TensorSpec((), tf.uint8)
    with opened(InProcessReplay, FORMAT_1 / writer) as replay:
        with pytest.raises(ReplayError, match="another layout"):
            Table(replay, "lessons", layout)
        table = Table(replay, "lessons", layout, lambda rows: 10 * rows[rows[:, 0] != 4, 0])
        assert (table.size, set(table.sample(200))) == (3, {30, 50, 60})


@pytest.mark.reverb
def test_a_shared_server_keeps_rows_until_its_learner_converts_them(tmp_path):
    from tf_teach.replay import server
    from tf_teach.replay.client import ReverbClient
    from tf_teach.replay.shared_server import SharedServer

    folder = tmp_path / "lr[0.1]"
    folder.mkdir()

    def serve(saved):
        tables = [server.uniform_table("lessons", 4)]
        return contextlib.closing(SharedServer(tables, folder / "scratch", saved, 0, False))

    with serve(FORMAT_1 / "reverb") as shared:
        shared.save(folder / "saved")
    with (
        serve(folder / "saved") as shared,
        contextlib.closing(ReverbClient(f"127.0.0.1:{shared.port}", 60)) as client,
    ):
        client.converts = False
        assert (Table(client, "lessons", LAYOUT).size, shared.size) == (0, 4)
        client.converts = True
        table = Table(client, "lessons", LAYOUT)
        assert (set(table.sample(200)["id"]), shared.size) == ({3, 4, 5, 6}, 4)
        table.add(items([7]))
        assert set(table.sample(200)["id"]) == {4, 5, 6, 7}
