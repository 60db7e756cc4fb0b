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

from tf_teach.agents.td3_training import REPORTING_SEED
from tf_teach.hmat.consultation import Consultation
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


def test_the_terminal_shows_progress_a_table_and_no_library_noise(finished):
    _, result = finished
    lines = [line for line in re.split(r"[\r\n]+", result.stderr) if line.strip()]
    assert lines
    assert all(re.fullmatch(r".*%\|.*\| .* spent, .* left\s*", line) for line in lines), lines
    for word in ("final_return", "no_advice", "fixed_rule", "oracle", "export/advisor/1"):
        assert word in result.stdout


def test_the_run_folder_holds_what_the_docs_promise(finished):
    root, _ = finished
    summary = json.loads((root / "summary.json").read_text())
    assert (summary["format_version"], summary["seed"]) == (1, 3)
    assert summary["versions"]["tensorflow"] == tf.__version__
    assert summary["episodes"] == (2 + 3) * 6 * 3
    assert summary["simulator_episodes"] == summary["episodes"] + 160 + 64 + (5 * 7 + 1) * 8
    for row in (summary, summary["no_advice"], summary["fixed_rule"]):
        assert -25 < row["auc"] < -9
        assert -25 < row["final_return"] < -9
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
    assign(hmat.teaching.state, stored["classroom"])
    assign(hmat.advisor.agent.state, stored["teacher"])
    room, managed = hmat.classroom, hmat.classroom.environment

    assign(managed.worker.trainer.team.weights, stored["pretrained worker"])
    state, time_step = managed.task.reset(REPORTING_SEED, 3)
    steps, actions = [], []
    for t in range(12):
        if t % 5 == 0:
            seen = managed.observe(time_step.observation, [t] * 3)
            goal = managed.goal(room.team.actors.act(seen))
        steps.append(time_step.observation)
        actions.append(managed.follow(time_step.observation, goal))
        assign(managed.worker.trainer.team.weights, stored["pretrained worker"])
    state, time_step = managed.task.step(state, actions[-1])
    view = Consultation(room, seen, tf.constant([0.5, 0, 0]))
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
def test_a_wrong_shape_is_refused_by_name(finished, observation, state, culprit):
    model = tf.saved_model.load(str(finished[0] / "export/team/1"))
    with pytest.raises((tf.errors.InvalidArgumentError, TypeError), match=culprit):
        model.signatures["serving_default"](
            observation=tf.zeros(observation), state=tf.zeros(state)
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
    assert -25 < scores["return"] < -9
    assert (scores["length"], scores["episodes"]) == (50, 20)
    assert Image.open(scores["animation"]).n_frames == 51
