"""The top of every config."""

from __future__ import annotations

import dataclasses

import gin

from tf_teach.replay.in_process import InProcessReplay
from tf_teach.replay.interface import Replay
from tf_teach.replay.reverb_replay import ReverbReplay
from tf_teach.runs.experiment import Experiment
from tf_teach.runs.identity import Identity
from tf_teach.stack import HAS_REVERB


@gin.configurable("train", module="tf_teach")
@dataclasses.dataclass
class Job:
    """In gin it is called `train`.

    Attributes:
        experiment: What to run.
        replay: Where experience is kept; `default_replay()` if None.
        seed: `--seed` overrides it.
        checkpoint_seconds: The time between checkpoints.
        identity: Set once the rest is built.
    """

    experiment: Experiment | None = None
    replay: Replay | None = None
    seed: int = 0
    checkpoint_seconds: float = 60.0
    identity: Identity = dataclasses.field(init=False, repr=False)


def default_replay() -> Replay:
    """Reverb wherever it is installed."""
    return ReverbReplay() if HAS_REVERB else InProcessReplay()
