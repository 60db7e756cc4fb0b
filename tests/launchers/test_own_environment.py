"""A researcher's path, on the environment in examples/."""

import json
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

import tf_teach
from tf_teach.runs import checkpoints

EXAMPLES = Path(__file__).parents[2] / "examples"
CONFIG = EXAMPLES / "rendezvous.gin"
SHORT = ["Hmat.controls = {}", "Hmat.evaluation_sessions = 1", "Session.cycles = 8"]


def team_weights(outcome):
    return list(
        checkpoints.load_latest(outcome.root_dir / "checkpoints").variables["team"].values()
    )


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    params = ["Hmat.evaluation_sessions = 1", "Hmat.controls = {'no_advice': @NoAdvice()}"]
    params += ["expert/Pretraining.episodes = 800", "Hmat.teaching_sessions = 1"]
    root = tmp_path_factory.mktemp("first")
    return tf_teach.train(CONFIG, "reproducible.gin", gin_params=params, root_dir=root)


def test_the_example_learns(first):
    curve = json.loads((first.root_dir / "curves.json").read_text())["curves"]["return"]["values"]
    assert curve[0] < -5
    assert curve[-1] > -2.5
    assert first.summary["advice"] > first.summary["no_advice"]["advice"] == 0


def test_served_actions_keep_to_each_agents_bounds_and_see_no_teammate(first):
    model = tf.saved_model.load(str(first.export("team")))
    seen = np.random.default_rng(0).normal(0, 100, (500, 2, 4)).astype(np.float32)
    act = model.signatures["serving_default"]
    action = act(observation=seen, state=tf.zeros([500, 5]))["action"].numpy()
    np.testing.assert_allclose(action.min(axis=0), [[-0.3, -0.3], [-0.1, -0.2]], rtol=1e-6)
    np.testing.assert_allclose(action.max(axis=0), [[0.3, 0.3], [0.25, 0.2]], rtol=1e-6)
    seen[:, 0] = 0
    alone = act(observation=seen, state=tf.zeros([500, 5]))["action"]
    np.testing.assert_array_equal(alone[:, 1], action[:, 1])


def test_an_exported_team_is_scored_with_a_gin_file_and_a_misfit_is_refused(first):
    scores = tf_teach.evaluate(first.export("team"), CONFIG, episodes=64)
    assert scores["return"] == pytest.approx(first.summary["final_return"], abs=0.7)
    assert scores["length"] < 12
    with pytest.raises(tf_teach.UserError, match="environment has"):
        tf_teach.evaluate(first.export("team"), "hmat_one_box.gin")


def test_an_earlier_runs_agent_and_advisor_teach_a_fresh_student(first, tmp_path):
    params = [
        "veteran/Teammate.knows = @FromRun()",
        f"FromRun.root_dir = {str(first.root_dir)!r}",
        "Hmat.advisor = @ExportedAdvisor()",
        f"ExportedAdvisor.path = {str(first.root_dir / 'export/advisor')!r}",
        *SHORT,
        "Hmat.controls = {'borrowed': @borrowed/ExportedAdvisor()}",
        "borrowed/ExportedAdvisor.own_knowledge = False",
    ]
    second = tf_teach.train(
        CONFIG, "reproducible.gin", gin_params=params, root_dir=tmp_path, seed=1
    )
    assert second.summary["episodes"] == 2 * 8 * 3  # No teacher training.
    assert second.summary["advice"] > 0
    assert second.summary["final_return"] > -3.5
    # The frozen agent knows just what the export carries, so both ways advise alike.
    assert second.summary["borrowed"]["auc"] == pytest.approx(second.summary["auc"], abs=0.05)
    for before, after in zip(team_weights(first), team_weights(second), strict=True):
        np.testing.assert_array_equal(before[0], after[0])
