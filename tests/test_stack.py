"""The same code runs with Reverb and without it."""

import subprocess
import sys

import pytest

import tf_teach
from tf_teach import stack
from tf_teach.errors import ConfigError
from tf_teach.replay.reverb_replay import ReverbReplay


@pytest.mark.parametrize(
    "call",
    [
        lambda: tf_teach.train("hmat_one_box.gin", replay_address="127.0.0.1:1"),
        lambda: tf_teach.collect("hmat_one_box.gin", replay_address="127.0.0.1:1"),
        lambda: tf_teach.serve_replay("hmat_one_box.gin", port=0),
        ReverbReplay,
    ],
)
def test_what_needs_reverb_says_how_to_get_it(call, monkeypatch):
    monkeypatch.setattr(stack, "HAS_REVERB", False)
    with pytest.raises(ConfigError, match=r"needs Reverb.*--python 3\.11"):
        call()


def test_tensorflow_may_be_imported_first(monkeypatch):
    monkeypatch.delenv("TF_USE_LEGACY_KERAS", raising=False)
    script = (
        "import tensorflow as tf, tf_teach.lala.dual_gcn as module\n"
        "assert issubclass(module.DualGcn, tf.keras.layers.Layer)\n"
        "assert not hasattr(tf.keras, 'ops'), 'Keras 3'"
    )
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


@pytest.mark.skipif(stack.HAS_REVERB, reason="TensorFlow 2.15 has no Keras 3.")
def test_keras_3_is_refused_in_one_line(monkeypatch):
    script = "import tensorflow as tf, tf_teach; tf_teach.train('hmat_one_box.gin')"
    monkeypatch.setenv("TF_USE_LEGACY_KERAS", "0")
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "tf_teach needs Keras 2" in result.stderr.splitlines()[-1]
