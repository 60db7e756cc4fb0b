"""Multi-agent reinforcement learning with agents that learn to advise each other.

Importing this package is quick: TensorFlow loads when a function first needs it.
"""

from tf_teach import stack
from tf_teach.analysis.outcome import Outcome
from tf_teach.api import collect, evaluate, report, serve_replay, sweep, teach, train
from tf_teach.errors import UserError

stack.choose_keras_2()

__all__ = [
    "Outcome",
    "UserError",
    "collect",
    "evaluate",
    "report",
    "serve_replay",
    "sweep",
    "teach",
    "train",
]
