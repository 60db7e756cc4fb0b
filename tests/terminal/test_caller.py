"""`tf_teach.train` inside someone else's program."""

import errno
import subprocess
import sys

import pytest

import tf_teach
from tf_teach.errors import InterruptedRunError

METHOD = """
import logging, os, warnings
import gin, numpy as np, tensorflow as tf
from tf_teach.runs.experiment import Experiment

@gin.configurable
class Chatty(Experiment):
    def tables(self):
        return {"steps": 10}

    def run(self, run):
        warnings.warn("a warning")
        logging.getLogger("early").warning("an early logger")
        logging.getLogger("late").addHandler(logging.StreamHandler())
        logging.getLogger("late").propagate = False
        tf.get_logger().warning("TensorFlow's logger")
        os.write(2, b"a descriptor\\n")
        table = run.table("steps", tf.TensorSpec((), tf.int32))
        for step in run.steps("counting", 2):
            table.add(np.array([step]))
            if step == 0 and run.root_dir.name == "stopped":
                run.stop.set()
        return {"seen": sorted(set(table.sample(100).tolist()))}
"""

PROGRAM = """
import logging, os, signal, sys, warnings
import tf_teach

def state():
    handlers = [(number, signal.getsignal(number)) for number in signal.valid_signals()]
    root = logging.root.level, *logging.root.handlers
    return {*os.environ.items(), *handlers, root, sys.stderr, warnings.showwarning}

logging.getLogger("early").addHandler(logging.StreamHandler())
logging.getLogger("early").propagate = False
before = state()
tf_teach.train("chatty.gin")
assert state() == before, state() - before
logging.getLogger("late").warning("a late logger")
"""


@pytest.fixture
def config(tmp_path):
    (tmp_path / "chatty_method.py").write_text(METHOD)
    (tmp_path / "chatty.gin").write_text("import chatty_method\ntrain.experiment = @Chatty()")
    return tmp_path / "chatty.gin"


@pytest.mark.both_stacks
def test_the_callers_output_shows_and_its_process_is_as_it_was(config):
    command = [sys.executable, "-c", PROGRAM]
    result = subprocess.run(command, cwd=config.parent, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    for text in ("a warning", "early logger", "TensorFlow's logger", "a descriptor", "late logger"):
        assert text in result.stderr
    for text in ("Traceback", "reverb", "cuda", "XLA", "Gym"):
        assert text not in result.stderr


@pytest.mark.reverb
@pytest.mark.filterwarnings("ignore:a warning")
def test_the_advice_for_an_old_kernel_continues_the_same_run(config, tmp_path, monkeypatch):
    def not_permitted(*_):
        raise OSError(errno.EPERM, "Operation not permitted")

    with pytest.raises(InterruptedRunError):
        tf_teach.train(config, root_dir=tmp_path / "stopped")
    monkeypatch.setattr("tf_teach.replay.server._confine_to_loopback", not_permitted)
    with pytest.raises(tf_teach.UserError, match="--gin_param='") as refusal:
        tf_teach.train(config, root_dir=tmp_path / "stopped")
    advice = str(refusal.value).split("'")[1]
    outcome = tf_teach.train(config, gin_params=[advice], root_dir=tmp_path / "stopped")
    assert outcome.summary["seen"] == [0, 1]
