import errno
import json
import os
import signal

import gin
import numpy as np
import pytest
import tensorflow as tf
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import tf_teach
from tf_teach.errors import DivergedError, InterruptedRunError, RunFolderError
from tf_teach.runs import folder
from tf_teach.runs.experiment import Experiment

EVENTS = {}
"""What befalls a `Counting` run, by step."""


@gin.configurable
class Counting(Experiment):
    """A new method in a few lines: it adds up what it samples from replay."""

    def __init__(self, episodes=6, stride=1.0):
        self._episodes, self._stride = episodes, stride

    def tables(self):
        return {"numbers": 4}

    def run(self, run):
        total, table = tf.Variable(0.0), run.table("numbers", tf.TensorSpec(()))
        run.track("adder", [total])
        for step in run.steps("counting", self._episodes):
            EVENTS.pop(step, lambda _: None)(total)
            table.add(np.array([self._stride * step]))
            total.assign_add(table.sample(3).sum())
            run.log("curve/total", step, total)
        return {"total": float(total), "stored": table.size}


@pytest.fixture
def train(tmp_path):
    def call(*bindings, name="run", files=("reproducible.gin",), **options):
        (tmp_path / "counting.gin").write_text("train.experiment = @Counting()")
        params = ["train.checkpoint_seconds = 0", *bindings]
        return tf_teach.train(
            tmp_path / "counting.gin",
            *files,
            gin_params=params,
            root_dir=tmp_path / name,
            **options,
        )

    yield call
    EVENTS.clear()


def crash(_):
    raise SystemExit


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_checkpoints_and_the_same_call_continues_exactly(train, tmp_path, number):
    unbroken = train(name="unbroken").summary["total"]
    EVENTS[2] = lambda _: os.kill(os.getpid(), number)
    with pytest.raises(InterruptedRunError):
        train("train.checkpoint_seconds = 999")
    EVENTS[2] = crash  # That step is done, so this is never reached.
    assert train().summary["total"] == unbroken
    events = EventAccumulator(str(tmp_path / "run/tensorboard")).Reload()
    assert [point.step for point in events.Scalars("curve/total")] == list(range(6))


@pytest.mark.reverb
def test_reverbs_replay_is_restored_too(train):
    EVENTS[3] = crash
    with pytest.raises(SystemExit):
        train("Counting.episodes = 4", files=())
    assert train("Counting.episodes = 4", files=()).summary["stored"] == 4


def test_a_damaged_checkpoint_falls_back_to_the_one_before_and_says_so(train, tmp_path, capsys):
    unbroken = train(name="unbroken").summary["total"]
    EVENTS[4] = crash
    with pytest.raises(SystemExit):
        train()
    older, newest = sorted((tmp_path / "run/checkpoints").iterdir())
    (newest / "variables.npz").write_bytes((older / "variables.npz").read_bytes())
    assert train().summary["total"] == unbroken
    assert f"{newest} is damaged" in capsys.readouterr().err


def test_a_full_disk_is_a_clear_error_and_loses_nothing(train, monkeypatch):
    def no_space(*arguments, **options):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    unbroken = train(name="unbroken").summary["total"]
    EVENTS[3] = lambda _: monkeypatch.setattr(np, "savez", no_space)
    with pytest.raises(RunFolderError, match="No space left"):
        train()
    monkeypatch.undo()
    EVENTS[2] = crash
    assert train().summary["total"] == unbroken


def test_nan_stops_the_run_names_the_network_and_keeps_the_last_good_checkpoint(train):
    EVENTS[3] = lambda total: total.assign(np.nan)
    with pytest.raises(DivergedError, match="'adder' is NaN"):
        train()
    assert np.isfinite(train().summary["total"])


def test_a_finished_run_is_kept_another_config_refused_and_a_longer_budget_extends(train, tmp_path):
    first = train().summary
    EVENTS[0] = crash
    assert train().summary == first
    with pytest.raises(RunFolderError, match=r"Counting\.stride was 1\.0 and is now 2\.0"):
        train("Counting.stride = 2.0")
    with pytest.raises(RunFolderError, match=r"train\.seed was 0 and is now 1"):
        train(seed=1)
    with pytest.raises(RunFolderError, match=r"Counting\.episodes was 6 and is now 5"):
        train("Counting.episodes = 5")
    assert train("Counting.episodes = 9").summary["total"] > first["total"]
    assert json.loads((tmp_path / "run/summary-1.json").read_text()) == first


def test_a_busy_or_foreign_folder_is_left_alone(train, tmp_path):
    with folder.locked(tmp_path / "run"), pytest.raises(RunFolderError, match="Another process"):
        train()
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/config.gin").write_text("precious")
    with pytest.raises(RunFolderError, match="not a run folder"):
        train(name="mine")
    assert [path.read_text() for path in (tmp_path / "mine").iterdir()] == ["precious"]


def test_a_later_format_is_refused(train, tmp_path):
    train()
    (tmp_path / "run/settings.json").write_text('{"format_version": 99}')
    with pytest.raises(RunFolderError, match="format 99"):
        train()


def test_pretraining_is_cached_by_its_settings_and_seed(open_run, tmp_path):
    trained = []

    def pretrain(name, settings, seed=0):
        weight = tf.Variable(0.0)
        with open_run(name=name, seed=seed) as run:
            run.pretrain("w", settings, [weight], lambda: trained.append(weight.assign(len(name))))
        return float(weight)

    assert pretrain("a", Counting(stride=1.0)) == pretrain("bb", Counting(stride=1.0)) == 1
    assert pretrain("ccc", Counting(stride=2.0)) == 3
    assert pretrain("dddd", Counting(stride=1.0), seed=1) == 4
    for path in (tmp_path / "cache").rglob("*.npz"):
        path.write_bytes(path.read_bytes()[:50])
    assert pretrain("eeeee", Counting(stride=1.0)) == 5
    assert len(trained) == 4
