"""One run as a replay server, collectors and a learner: real processes, on loopback."""

import json
import signal
import socket
from pathlib import Path

import pytest

import tf_teach
from tests.processes import until
from tf_teach.runs import checkpoints

pytestmark = pytest.mark.reverb

MIRROR = Path(__file__).parent.parent / "data/mirror.gin"
SERVING = r"Serving (\d+) items on port (\d+), to this machine alone"

METHOD = """
import pathlib, time
import gin, numpy as np, tensorflow as tf
from tf_teach.runs.experiment import Collection, Experiment

@gin.configurable
class Relay(Experiment):
    "Collectors send back the learner's variable. The learner rests at step 5 until told to go on."

    def __init__(self):
        self.value = tf.Variable(0.0)

    def tables(self):
        return {"values": 100}

    def collection(self):
        def collect(run, iteration):
            run.table("values", tf.TensorSpec(())).add(self.value[None])
            return float(self.value)

        return Collection("values", [self.value], collect)

    def run(self, run):
        table = run.table("values", tf.TensorSpec(()))
        for step in run.steps("relay", 12):
            self.value.assign(step + 1.0)
            run.log("heard", step, run.gather(self.collection(), step, 12))
            while step == 5 and not pathlib.Path("go").exists():
                pathlib.Path("resting").touch()
                time.sleep(0.02)
        return {"lag": float(12 - run.history("heard")[1][-1]), "oldest": table.sample(500).min()}
"""


@pytest.fixture
def relay(tmp_path):
    (tmp_path / "relay_method.py").write_text(METHOD)
    (tmp_path / "relay.gin").write_text("import relay_method\ntrain.experiment = @Relay()")
    return ["--gin_file=relay.gin", "--gin_param=train.checkpoint_seconds=0"]


def test_a_run_outlives_its_collector_and_its_server(background, relay, tmp_path):
    server = background("launchers.replay", *relay, "--port=0")
    port = server.says(SERVING)[2]
    linked = [*relay, f"--replay_address=127.0.0.1:{port}"]
    learner, first = (background(f"launchers.{name}", *linked) for name in ("train", "collect"))
    until((tmp_path / "resting").exists)
    first.kill()
    saves = tmp_path / "runs/relay-seed0-replay/checkpoints"
    newest = max((int(path.name) for path in saves.glob("[0-9]*")), default=0)
    until(lambda: any(int(path.name) >= newest + 2 for path in saves.glob("[0-9]*")))
    server.kill()
    (tmp_path / "go").touch()
    server = background("launchers.replay", *relay, f"--port={port}")
    second = background("launchers.collect", *linked)
    assert int(server.says(SERVING)[1]) >= 6
    learner.ends()
    assert "needs no more" in second.ends()
    summary = json.loads((tmp_path / "runs/relay-seed0/summary.json").read_text())
    assert summary["oldest"] == 1  # It came from the server's checkpoint.
    assert summary["lag"] <= 3
    server.terminate()
    server.ends()


def test_every_wait_ends_and_says_why(background, relay, tmp_path):
    server = background("launchers.replay", *relay, "--port=0")
    port = int(server.says(SERVING)[2])
    config, address = tmp_path / "relay.gin", f"127.0.0.1:{port}"

    def train(**options):
        tf_teach.train(config, root_dir=tmp_path / "a", deadline_seconds=1, **options)

    with pytest.raises(tf_teach.UserError, match=r"No collector reported .* in 1 s"):
        train(replay_address=address)
    with pytest.raises(tf_teach.UserError, match="started for another run"):
        tf_teach.collect(config, replay_address=address, seed=1)
    with pytest.raises(tf_teach.UserError, match=f"listen on port {port}: Address already in use"):
        tf_teach.serve_replay(config, root_dir=tmp_path / "b", port=port)
    with pytest.raises(tf_teach.UserError, match="holds another run"):
        tf_teach.serve_replay(config, root_dir=tmp_path / "a", port=0)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        silent_address = f"127.0.0.1:{silent.getsockname()[1]}"
        with pytest.raises(tf_teach.UserError, match=f"{silent_address} gave no answer in 1 s"):
            train(replay_address=silent_address)

    learner = background("launchers.train", *relay, f"--replay_address={address}")
    learner.says("relay +0%")
    learner.send_signal(signal.SIGINT)
    assert "Stopped, with a checkpoint" in learner.ends(130)


def spread_over_hosts(background, root, files, params):
    flags = [*(f"--gin_file={x}" for x in files), *(f"--gin_param={x}" for x in params)]
    port = background("launchers.replay", *flags, "--port=0").says(SERVING)[2]
    address = f"127.0.0.1:{port}"
    collector = background("launchers.collect", *flags, f"--replay_address={address}")
    outcome = tf_teach.train(*files, gin_params=params, root_dir=root, replay_address=address)
    assert "needs no more" in collector.ends()
    return outcome.summary, checkpoints.load_latest(root / "checkpoints").history


def test_an_hmat_teacher_learns_from_a_collectors_sessions(background, tmp_path):
    summary, history = spread_over_hosts(background, tmp_path / "run", [MIRROR], [])
    assert "teacher_training/session_01/students/critic_loss" not in history
    rewards = history["teacher_training/session_03/teacher_reward"][1]
    assert rewards[-1] > -0.3  # Only the learner's pre-trained expert plays that well.
    assert summary["advice"] > 48
    assert summary["final_return"] > -0.5


def test_matd3_learns_from_a_collectors_episodes(background, tmp_path):
    params = ["train.experiment = @Matd3Training()", "Matd3Training.environment = @Mirror()"]
    params += ["Matd3Training.episodes = 800", "Matd3Training.shared = True"]
    summary, history = spread_over_hosts(background, tmp_path / "run", [MIRROR], params)
    assert summary["final_return"] > -0.5
    assert history["training/training_return"][1][-1] > -1  # The collector got the new weights.


def test_a_config_with_nothing_to_collect_is_refused(tmp_path):
    with pytest.raises(tf_teach.UserError, match="no work for collectors"):
        tf_teach.serve_replay(MIRROR, gin_params=["Hmat.advisor = @NoAdvice()"], root_dir=tmp_path)
