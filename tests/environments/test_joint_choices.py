"""`MultiDiscrete` and `MultiBinary` actions, from the environment to the export."""

import dataclasses

import numpy as np
import pytest
import tensorflow as tf
from gymnasium import spaces
from hypothesis import given, settings
from hypothesis import strategies as st

from environments.from_pettingzoo import MAX_STEPS, PettingZoo
from environments.joint_choices import JointChoices
from environments.spaces import AgentSpaces, BadEnvironmentError
from tests.environments import playing
from tests.scripted_task import BOX, Scripted
from tf_teach.errors import ConfigError
from tf_teach.policies import playback
from tf_teach.policies.export import ExportedTeam, export_team
from tf_teach.policies.policy import Policy, PolicyStep

ACTS = (spaces.MultiDiscrete([2, 3], start=[-1, 5]), spaces.Discrete(2, start=7))


def allowed_actions(space, mask):
    joint = JointChoices(space)
    actions = joint.actions(np.flatnonzero(joint.allowed(mask)))
    assert all(space.contains(x) and x.dtype == space.dtype for x in actions)
    return sorted(x.tobytes() for x in actions)


def sampled_actions(space, mask):
    space.seed(0)
    return sorted({space.sample(mask).tobytes() for _ in range(200)})


@settings(max_examples=15, deadline=None, derandomize=True, database=None)
@given(
    st.lists(st.lists(st.booleans(), min_size=1, max_size=3).filter(any), min_size=1, max_size=2),
    st.integers(-3, 3),
)
def test_a_mask_allows_what_gymnasium_would_sample(parts, start):
    space = spaces.MultiDiscrete(list(map(len, parts)), start=[start] * len(parts))
    mask = tuple(np.int8(part) for part in parts)
    assert allowed_actions(space, mask) == sampled_actions(space, mask)
    assert allowed_actions(space, np.concatenate(mask)) == allowed_actions(space, mask)


@pytest.mark.parametrize(
    ("space", "mask"),
    [
        (spaces.MultiBinary([2, 2]), np.int8([[2, 0], [1, 2]])),
        (spaces.MultiDiscrete([[2], [3]]), ((np.int8([0, 1]),), (np.int8([1, 0, 1]),))),
    ],
)
def test_parts_may_be_binary_or_lie_in_a_grid(space, mask):
    assert allowed_actions(space, mask) == sampled_actions(space, mask)


@pytest.mark.parametrize("mask", [([1, 1, 1], [1, 1]), [1] * 6, [], 1])
def test_a_mask_that_misfits_the_parts_is_refused(mask):
    with pytest.raises(BadEnvironmentError, match=r"ann's action_mask.*misfits MultiDiscrete"):
        AgentSpaces("ann", BOX, ACTS[0]).mask(None, {"action_mask": mask})


def test_the_environment_gets_actions_in_its_own_form_and_its_masks_limit_the_choices():
    def observe(agent, t):
        return {"observation": [t], "action_mask": ([1, 0], [0, 1, 1]) if agent == "ann" else None}

    log = []
    environment = PettingZoo(Scripted, 3, {"acts": ACTS, "observe": observe, "log": log})
    episode = playing.play(environment, 1, choice=1)
    assert episode.action_mask[0, 0].tolist() == [[0, 1, 1, 0, 0, 0], [1, 1, 0, 0, 0, 0]]
    assert (log[-1]["ann"].tolist(), log[-1]["bob"]) == ([-1, 6], 8)


class Counting(Policy):
    """At step t, chooses 3 + t for ann and t mod 2 for bob."""

    def act(self, time_step, state=(), noise=()):
        t = tf.cast(time_step.observation[:, 0, 0], tf.int32)
        return PolicyStep(tf.stack([3 + t, t % 2], axis=1))


def test_an_export_serves_the_parts_and_can_be_evaluated(tmp_path, capsys):
    class Headless(Scripted):
        metadata = {"render_modes": ["rgb_array"]}  # noqa: RUF012

        def __init__(self, render_mode=None):
            super().__init__(acts=ACTS, log=log)

        def render(self):
            raise OSError("no display")

    log = []
    environment = PettingZoo(Headless, processes=1)
    spec = environment.spec
    path = export_team(Counting(spec), tmp_path)
    model = tf.saved_model.load(str(path))
    seen = tf.constant([[[0.0], [0.0]], [[1.0], [1.0]]])
    served = model.signatures["serving_default"](observation=seen, state=tf.zeros([2, 1]))
    assert served["action"].numpy().tolist() == [[[0, 5], [7, 0]], [[0, 6], [8, 0]]]

    assert spec.max_steps == MAX_STEPS
    assert playback.evaluate(path, environment, 1, 0, tmp_path / "a.gif")["length"] == 3
    played = [(*x["ann"], x["bob"]) for x in log[-3:]]
    assert played == [(0, 5, 7), (0, 6, 8), (0, 7, 7)]
    assert "rendering raised OSError: no display" in "".join(capsys.readouterr())

    for other in (None, spec.choice_parts[..., ::-1]):
        with pytest.raises(ConfigError, match="other parts"):
            ExportedTeam(path, dataclasses.replace(spec, choice_parts=other))
