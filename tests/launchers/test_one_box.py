"""The main job, shrunk, from its command line."""

import json
import re
import subprocess
import sys
import urllib.request
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from PIL import Image
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from tests.probe_tasks import SEED
from tf_teach.hmat.consultation import Consultation
from tf_teach.policies.policy import observing
from tf_teach.runs import checkpoints, training
from tf_teach.runs.run import assign

PROGRAMS = Path(sys.executable).parent
EXAMPLES = Path(__file__).parents[2] / "examples"

PLAIN_CLIENT = """
import json, sys
sys.modules.update(dict.fromkeys(["tf_teach", "environments", "tf_agents", "reverb", "gin"]))
import tensorflow as tf
team, advisor = (tf.saved_model.load(f"export/{name}/1") for name in ("team", "advisor"))
given = {key: tf.constant(value) for key, value in json.load(sys.stdin).items()}
state, actions = tf.zeros([3, 5]), []
for observation in given.pop("steps"):
    out = team.signatures["serving_default"](observation=observation, state=state)
    state, actions = out["state"], [*actions, out["action"].numpy().tolist()]
advice = advisor.signatures["serving_default"](**given)
print(json.dumps({"actions": actions, **{k: v.numpy().tolist() for k, v in advice.items()}}))
"""


@pytest.fixture(scope="module")
def finished(launch, tmp_path_factory):
    folder = tmp_path_factory.mktemp("any folder")
    flags = ["--gin_file=hmat_one_box.gin", "--gin_file=smoke.gin", "--seed=3"]
    result = launch("train", *flags, "--gin_bindings=Hmat.target_return=-99", cwd=folder)
    assert result.returncode == 0, result.stderr
    return folder / "runs/hmat_one_box-seed3", result


@pytest.fixture(scope="module")
def served(finished):
    return tf.saved_model.load(str(finished[0] / "export/team/1"))


def test_the_terminal_shows_progress_a_table_and_no_library_noise(finished):
    _, result = finished
    lines = [line for line in re.split(r"[\r\n]+", result.stderr) if line.strip()]
    assert lines
    assert all(
        re.fullmatch(r".*%\|.*\| .* spent, .* left(, mean return .*)?\s*", line) for line in lines
    ), lines
    for word in ("final_return", "no_advice", "fixed_rule", "oracle", "export/advisor/1"):
        assert word in result.stdout


def test_the_run_folder_holds_what_the_docs_promise(finished):
    root, _ = finished
    summary = json.loads((root / "summary.json").read_text())
    assert (summary["format_version"], summary["seed"]) == (2, 3)
    assert summary["versions"]["tensorflow"] == tf.__version__
    assert summary["episodes"] == (2 + 3) * 6 * 3
    assert summary["simulator_episodes"] == summary["episodes"] + 160 + 64 + (5 * 7 + 3) * 8
    steps = {"learning": 90, "evaluation": (5 * 7 + 3) * 8, "pretraining": 160 // 2 + 64}
    assert summary["steps"] == {name: 50 * episodes for name, episodes in steps.items()}
    for row in (summary, summary["no_advice"], summary["fixed_rule"]):
        assert row["auc"] == pytest.approx(-18, abs=2)  # A box that hardly moves.
        assert row["team_return"] == 2 * row["final_return"]
        assert row["episodes_to_target"] == 12
    assert (summary["no_advice"]["advice"], summary["fixed_rule"]["advice"]) == (0, 6 * 3 * 10)
    assert Image.open(root / "episode.gif").n_frames == 51
    assert Image.open(root / "learning_curves.png").width > 500
    events = EventAccumulator(str(root / "tensorboard")).Reload()
    logged = ["return", "advice_rate", "teacher_reward", "students/critic_loss"]
    expected = {f"teacher_training/session_02/{name}" for name in logged}
    assert expected | {"teacher/actor_loss", "curve/return"} <= set(events.Tags()["scalars"])
    assert b"Session.cycles = 6" in events.Tensors("config")[0].tensor_proto.string_val[0]


def test_tensorboard_starts_and_serves_the_run(finished, background):
    flags = [f"--logdir={finished[0]}", "--host=127.0.0.1", "--port=0", "--load_fast=false"]
    address = background("tensorboard.main", *flags).says(r"http://127\S+/")[0]
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(f"{address}data/logdir", timeout=30) as response:
        assert json.load(response) == {"logdir": str(finished[0])}


def test_exports_run_on_tensorflow_alone_and_agree_with_the_live_policies(finished):
    root, _ = finished
    hmat = training.build([root / "config.gin"], [], seed=None).experiment
    stored = checkpoints.load_latest(root / "checkpoints").variables
    team, environment = hmat.team, hmat.team.environment
    assign(team.variables, stored["students"])
    assign(hmat.advisor.learner.variables, stored["teacher"])
    environment.worker.policy.adopt(
        0, {x: stored["pretrained worker"][x] for x in environment.worker.policy.variables}
    )
    state, time_step = team.task.reset(SEED, 3)
    steps, actions = [], []
    for t in range(12):
        if t % 5 == 0:
            seen = observing(environment.observe(time_step.observation, [t] * 3))
            goal = environment.goal(team.policy.act(seen).action)
        steps.append(time_step.observation)
        actions.append(environment.follow(time_step.observation, goal))
        state, time_step = team.task.step(state, actions[-1])
    assert len(np.unique(actions, axis=0)) == 12
    view = Consultation(team, seen, tf.constant([0.5, 0, 0]))
    advice = hmat.advisor.decide(view.teacher_observation())
    given = {
        key: getattr(view, key) for key in ("observation", "intent", "student_values", "session")
    }
    request = json.dumps({k: np.array(v).tolist() for k, v in {"steps": steps, **given}.items()})

    command = [sys.executable, "-c", PLAIN_CLIENT]
    answer = json.loads(subprocess.check_output(command, cwd=root, input=request, text=True))
    np.testing.assert_allclose(answer["actions"], actions, atol=1e-5)
    np.testing.assert_allclose(answer["goal"], advice.goal, atol=1e-5)
    assert answer["advise"] == advice.advise.numpy().tolist()
    for name in ("team", "advisor"):
        graph = (root / f"export/{name}/1/saved_model.pb").read_bytes()
        assert not re.search(rb"PyFunc|Reverb", graph)


@pytest.mark.parametrize(
    ("observation", "state", "culprit"),
    [
        ((1, 2, 11), (1, 5), "observation"),
        ((2, 12), (1, 5), "observation"),
        ((3, 2, 12), (1, 5), "state"),
    ],
)
def test_a_wrong_shape_is_refused_by_name(served, observation, state, culprit):
    with pytest.raises((tf.errors.InvalidArgumentError, TypeError), match=culprit):
        served.signatures["serving_default"](
            observation=tf.zeros(observation), state=tf.zeros(state)
        )


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf, 0.5, 99.0, -7.0, 3e38])
def test_served_actions_keep_to_their_bounds_whatever_the_state_holds(served, value):
    state = tf.constant([[value] * 5, [1, *[value] * 4]], tf.float32)
    outputs = served.signatures["serving_default"](observation=tf.zeros([2, 2, 12]), state=state)
    assert (np.abs(outputs["action"]) <= 1).all()
    assert np.isfinite(outputs["state"]).all()


def test_an_observation_that_is_not_finite_is_refused(served):
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"observation.* is NaN"):
        served.signatures["serving_default"](
            observation=tf.fill([1, 2, 12], np.nan), state=tf.zeros([1, 5])
        )


def test_the_documented_clients_give_the_same_action(finished):
    team = finished[0] / "export/team/1"
    client = subprocess.check_output([sys.executable, EXAMPLES / "team_client.py", team], text=True)
    docs = (EXAMPLES.parent / "docs/serving.md").read_text()
    call = re.search(r"^saved_model_cli run.*?[^\\]$", docs, re.MULTILINE | re.DOTALL)[0]
    call = call.replace("runs/hmat_one_box-seed0/", "")
    path = {"PATH": f"{PROGRAMS}:/usr/bin:/bin"}
    shown = subprocess.check_output(call, shell=True, cwd=finished[0], env=path, text=True)
    action = re.search(r"key action:\n(.*?\]\]\])", shown, re.DOTALL)[1]
    numbers = np.array(re.sub(r"[\[\]]", " ", action).split(), float)
    np.testing.assert_allclose(numbers, np.ravel(json.loads(client.splitlines()[0])), atol=1e-5)


def test_evaluate_scores_and_animates_a_run_folder(finished, launch):
    result = launch("evaluate", finished[0], "--episodes=20")
    assert (result.returncode, result.stderr) == (0, "")
    scores = json.loads(result.stdout)
    assert scores["return"] == pytest.approx(-18, abs=2)
    assert (scores["length"], scores["episodes"]) == (50, 20)
    assert Image.open(scores["animation"]).n_frames == 51
