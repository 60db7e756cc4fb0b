"""What differs between our two sets of libraries. Importing this loads none of them.

Reverb's last release needs Python 3.11, TensorFlow 2.15 and x86-64 Linux. Everywhere else we run on
the newest TensorFlow, with no Reverb.
"""

from __future__ import annotations

import importlib.util
import os
from types import ModuleType

from tf_teach.errors import ConfigError

HAS_REVERB = importlib.util.find_spec("reverb") is not None


def require_reverb(purpose: str) -> None:
    if not HAS_REVERB:
        raise ConfigError(
            f"{purpose} needs Reverb, which is built only for Python 3.11 on x86-64 Linux. "
            "There, start the command with `./run --python 3.11`."
        )


def choose_keras_2() -> None:
    """TF-Agents and TF-GNN need Keras 2. `tf.keras` reads this variable when it is first used."""
    if importlib.util.find_spec("tf_keras"):
        os.environ.setdefault("TF_USE_LEGACY_KERAS", "1")


def require_keras_2(keras: ModuleType) -> None:
    """Takes `tf.keras`."""
    if not hasattr(keras, "__internal__"):
        raise ConfigError(
            "tf.keras is Keras 3 in this process, and tf_teach needs Keras 2. Import tf_teach "
            "before tf.keras is first used, or set TF_USE_LEGACY_KERAS=1."
        )
