"""The top of every config."""

from __future__ import annotations

import dataclasses

import gin

from tf_teach.replay import in_process, reverb_replay  # noqa: F401  Registers both with gin.
from tf_teach.replay.interface import Replay
from tf_teach.runs.experiment import Experiment
from tf_teach.runs.identity import Identity


@gin.configurable("train", module="tf_teach")
@dataclasses.dataclass
class Job:
    """In gin it is called `train`.

    Attributes:
        experiment: What to run.
        replay: Where experience is kept; Reverb if None.
        seed: `--seed` overrides it.
        checkpoint_seconds: The time between checkpoints.
        identity: Set once the rest is built.
    """

    experiment: Experiment | None = None
    replay: Replay | None = None
    seed: int = 0
    checkpoint_seconds: float = 60.0
    identity: Identity = dataclasses.field(init=False, repr=False)
