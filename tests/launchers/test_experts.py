"""Whole runs of `tf_teach.teach` with experts, frozen teammates and controls."""

import json
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

import tf_teach
from examples.rendezvous import Rendezvous
from tests.probe_tasks import Wander
from tf_teach.agents.advice.trainer import AdvisedTrainer
from tf_teach.errors import InterruptedRunError


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def wander():
    return Wander(steps=5, agents=2, discrete=True)


def home(observation, agent):
    return 0 if observation[0] > 0 else 2


def scout(observation, agent):
    return observation["beacon"] - observation["position"]


def served(outcome, name, **inputs):
    model = tf.saved_model.load(str(outcome.export(name)))
    return model.signatures["serving_default"](**{k: tf.constant(x) for k, x in inputs.items()})


@pytest.mark.both_stacks
def test_a_run_with_controls_reports_each_and_its_team_can_be_frozen_in_the_next():
    first = tf_teach.teach(wander, experts=home, controls=["no_advice"], steps=600)
    assert first.summary["final_return"] > first.summary["random_policy"]["final_return"] + 0.5
    assert all(name in str(first) for name in ("no_advice", "expert_home", "advice.png"))
    curves = json.loads((first.root_dir / "curves.json").read_text())["curves"]
    assert curves["return"]["steps"] == curves["no_advice/return"]["steps"]
    assert len({row.group for row in tf_teach.report("runs").rows}) >= 2
    assert curves["return"]["values"][0] == curves["no_advice/return"]["values"][0]
    seen = np.float32([[[0.8], [-0.8]]])
    assert served(first, "advisor", observation=seen)["values"].shape == (1, 2)

    narrow = {"FlatQNetwork.widths": (8,)}
    old = first.root_dir.rename("old")
    second = tf_teach.teach(wander, experts=old, frozen={"a1": old}, steps=200, gin_params=narrow)
    assert second.summary["expert_old"]["final_return"] == pytest.approx(
        first.summary["final_return"], abs=0.3
    )
    assert served(second, "team", observation=seen, state=[[0.0]])["action"][0, 1] == 2


def test_a_stopped_run_ends_as_an_unbroken_one_does(monkeypatch):
    def teach(folder):
        params = ["train.replay = @InProcessReplay()", "FlatQNetwork.widths = (8,)"]
        return tf_teach.teach(wander, experts=home, steps=500, root_dir=folder, gin_params=params)

    def stopping(self, run, before, after):
        update(self, run, before, after)
        if after.iteration == 3:
            run.stop.set()

    update = AdvisedTrainer.update
    with monkeypatch.context() as patch, pytest.raises(InterruptedRunError):
        patch.setattr(AdvisedTrainer, "update", stopping)
        teach("stopped")
    seen = np.float32([[[0.8], [-0.8]]])
    resumed, whole = (served(teach(x), "advisor", observation=seen) for x in ("stopped", "whole"))
    np.testing.assert_array_equal(resumed["values"], whole["values"])


def test_a_frozen_function_plays_in_evaluation_but_is_not_exported():
    outcome = tf_teach.teach(Rendezvous, frozen={"scout": scout}, steps=300)
    walking, fleeing = (
        tf_teach.evaluate(outcome.root_dir, gin_params={"Teach.frozen": {"scout": x}}, episodes=20)
        for x in (scout, lambda *seen: -scout(*seen))
    )
    assert walking["return"] > fleeing["return"] + 5
    with pytest.raises(tf_teach.UserError, match="no policy for scout"):
        tf_teach.evaluate(outcome.root_dir, gin_params={"Teach.frozen": None})
    with pytest.raises(tf_teach.UserError, match="scout returned None"):
        tf_teach.evaluate(outcome.root_dir, gin_params={"Teach.frozen": {"scout": lambda *_: None}})
    with pytest.raises(tf_teach.UserError, match="frozen there too"):
        tf_teach.teach(Rendezvous, frozen={"scout": outcome.root_dir}, steps=300)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"experts": lambda *_: 7}, "expert 'lambda' gave a0 the action 7"),
        ({"controls": ["dagger"]}, "none was given"),
        ({"experts": home, "controls": ["daggr"]}, "must be one of 'no_advice'"),
        ({"frozen": {"a2": home}}, "frozen names 'a2'"),
        ({"frozen": [home]}, "must be a dict"),
        ({"frozen": {"a0": home, "a1": home}}, "no agent that learns"),
    ],
)
def test_a_mistake_is_refused_before_any_training(arguments, message):
    with pytest.raises(tf_teach.UserError, match=message):
        tf_teach.teach(wander, steps=10**6, **arguments)
    assert not list(Path().rglob("checkpoints/*"))
