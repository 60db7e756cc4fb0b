import json
from unittest import mock

import gin
import numpy as np
import pytest
import tensorflow as tf
from PIL import Image
from scipy.special import softmax

import tf_teach
from environments.navigation import Navigation
from tests.lala.probes import train
from tests.probe_tasks import SEED
from tf_teach.agents.dqn.networks import View
from tf_teach.agents.loop import Clock
from tf_teach.replay.in_process import InProcessReplay
from tf_teach.runs import checkpoints, training
from tf_teach.runs.run import Run


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    """The default config, shrunk, with Reverb."""
    folder = tmp_path_factory.mktemp("lala")
    files = ["lala_navigation_7.gin", "parts/smoke_lala.gin"]
    job = training.build(files, ["Navigation.agents = 3"], seed=0)
    summary = training.execute(job, folder)
    gin.clear_config()
    return job.experiment, summary, folder


def test_the_run_folder_holds_results_metrics_and_pictures(finished):
    _, summary, folder = finished
    assert summary["episodes"] == 16
    assert summary["simulator_episodes"] == 16 + (1 + 4) * 4 + 8 + 3
    assert summary["mean_steps"] >= 30 * (1 - summary["success_rate"])
    curves = json.loads((folder / "curves.json").read_text())["curves"]
    assert curves.keys() == {"success", "steps", "return", "lowest_return"}
    assert curves["success"]["episodes"] == [4, 8, 12, 16]
    assert curves["success"]["steps"][-1] == summary["steps"]["learning"]
    logged = checkpoints.load_latest(folder / "checkpoints").history.keys()
    assert {"conflict_rate/agents", "conflict_rate/advice", "discriminator/accuracy"} <= logged
    assert len(list(folder.glob("*.png"))) == 4
    assert Image.open(folder / "episodes.gif").n_frames > 3


def test_the_exported_team_acts_from_each_agents_own_observation(finished):
    experiment, _, folder = finished
    act = tf.saved_model.load(str(folder / "export/team/1")).signatures["serving_default"]
    positions = np.random.default_rng(0).random((2, 40, 3, 2), np.float32) * 14
    _, first = Navigation(3).start_at(*positions)
    observation, state = first.observation.numpy(), tf.zeros([40, 1])
    action = act(observation=tf.constant(observation), state=state)["action"].numpy()
    values = experiment.team.learner.network.team_values(
        View.of_team(observation, observation, first.action_mask)
    )
    np.testing.assert_array_equal(action, np.argmax(values, -1))
    observation[:, 1:] = observation[::-1, 1:].copy()
    scrambled = act(observation=tf.constant(observation), state=state)["action"].numpy()
    assert (scrambled == action).all(axis=0).tolist() == [True, False, False]


@pytest.fixture(scope="module")
def advisor(finished):
    return tf.saved_model.load(str(finished[2] / "export/advisor/1"))


@pytest.mark.parametrize("shape", [(2, 3, 3, 3), (1, 1, 20, 20), (3, 4, 5, 8)])
def test_the_exported_advisor_serves_any_size_in_both_modes(finished, advisor, shape):
    random = np.random.default_rng(0)
    decisions = tf.constant(softmax(random.normal(size=shape), -1), tf.float32)
    network, allowed = finished[0].advising.advisor, tf.ones(shape, tf.bool)
    for name, causal in [("serving_default", False), ("causal", True)]:
        advice = advisor.signatures[name](decisions=decisions)["advice"]
        expected = network(decisions, allowed, allowed[..., 0], causal)
        np.testing.assert_allclose(advice, expected, atol=1e-5)
    mask, active = (
        tf.constant(random.random(shape) < 0.8),
        tf.constant(random.random(shape[:3]) < 0.8),
    )
    served = advisor.signatures["masked"](
        decisions=decisions, action_mask=mask, active=active, causal=tf.constant(False)
    )
    np.testing.assert_allclose(served["advice"], network(decisions, mask, active), atol=1e-5)


def test_the_exported_advisor_names_a_wrong_shape(advisor):
    with pytest.raises(
        tf.errors.InvalidArgumentError, match=r"decisions.*shape|Shape of tensor decisions"
    ):
        advisor.signatures["serving_default"](decisions=tf.ones([2, 3, 3]))


def test_the_exported_advisor_refuses_a_causal_flag_that_is_not_a_scalar(advisor):
    everything = {"decisions": tf.ones([1, 2, 3, 3]), "action_mask": tf.ones([1, 2, 3, 3], tf.bool)}
    with pytest.raises(tf.errors.InvalidArgumentError, match="causal"):
        advisor.signatures["masked"](
            **everything, active=tf.ones([1, 2, 3], tf.bool), causal=tf.constant([True, False])
        )


def test_evaluate_and_the_summary_mean_the_same_by_return(finished):
    _, summary, folder = finished
    scores = tf_teach.evaluate(folder, episodes=200)
    assert scores["team_return"] == pytest.approx(3 * scores["return"])
    assert summary["team_return"] == pytest.approx(3 * summary["final_return"])
    assert summary["lowest_return"] <= summary["final_return"]
    assert abs(scores["return"] - summary["final_return"]) < 3 * scores["return_std"] / 8**0.5


@pytest.mark.parametrize(
    ("overlays", "set_size", "advised"),
    [
        ([], 12, True),
        (["lala_sa.gin"], 1, True),
        (["lala_kda.gin"], None, True),
        (["lala_no_advice.gin", "lala_bottleneck.gin"], None, False),
    ],
)
def test_table_1s_columns_build_the_right_parts(overlays, set_size, advised):
    lala = training.build(["lala_navigation_10_paper.gin", *overlays], [], 0).experiment
    gin.clear_config()
    judges = lala.advising and lala.advising.discriminators
    assert (judges and judges.set_size, lala.advising is not None) == (set_size, advised)
    assert lala.team.learner.network.remembers == ("lala_bottleneck.gin" in overlays)


def test_the_recipe_learns_short_walks_in_a_hundred_episodes(tmp_path):
    bindings = ["Navigation.agents = 5", "Lala.episodes = 100", "Lala.final_episodes = 200"]
    files = ["lala_navigation_7.gin", "lala_kda.gin"]
    lala = training.build(files, [*bindings, "Advising.distillation_weight = 10.0"], 0).experiment
    summary = train(lala, tmp_path)
    assert summary["success_rate"] > 0.95
    assert summary["mean_steps"] < 8


@pytest.mark.parametrize(
    ("own_row", "separately"), [("target_distances", False), ("travel_costs", True)]
)
def test_a_large_team_is_scored_agent_by_agent_if_its_shared_grid_is_not_what_each_sees(
    tmp_path, own_row, separately
):
    bindings = ["Navigation.agents = 13", f"EquivariantQNetwork.own_row = @{own_row}"]
    lala = training.build(["lala_navigation_7.gin", "lala_no_advice.gin"], bindings, 0).experiment
    lala._final_evaluators = [
        mock.Mock(batches=1, **{"play.side_effect": SystemExit}) for _ in "ab"
    ]
    lala.learner.restart(SEED)
    with Run(tmp_path, 0, InProcessReplay(), lala.tables()) as run, pytest.raises(SystemExit):
        lala.trainer.collect(run, Clock())
        lala.summarize(run)
    assert [x.play.called for x in lala._final_evaluators] == [separately, not separately]
