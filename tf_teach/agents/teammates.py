"""Who is on a team, and where their prior knowledge comes from."""

from __future__ import annotations

import dataclasses
from pathlib import Path

import gin
import numpy as np

from environments.interface import BatchedEnvironment
from tf_teach.agents.td3_settings import Td3
from tf_teach.agents.td3_training import Schedule
from tf_teach.config import checks
from tf_teach.errors import ConfigError
from tf_teach.runs import checkpoints, folder

TEAM = "team"
"""The checkpoint group in which every run keeps its final team's weights."""


@gin.configurable
@dataclasses.dataclass(frozen=True)
class Pretraining:
    """A team trained by MATD3 with no teacher, and cached by its settings.

    Attributes:
        name: Labels its metrics. Uses of one name share one team.
        td3: Its learner.
        schedule: How it plays.
        episodes: For how long.
        environment: A variant of the run's environment to train on; the same one if None.
        shared: Whether its agents share weights. Then each also knows its partners' part, which
            is what it needs to advise them.
    """

    name: str = "experts"
    td3: Td3 = gin.REQUIRED
    schedule: Schedule = gin.REQUIRED
    episodes: int = 16_000
    environment: BatchedEnvironment | None = None
    shared: bool = True

    def __post_init__(self) -> None:
        checks.instance(self, Td3, td3=self.td3)
        checks.instance(self, Schedule, schedule=self.schedule)
        checks.fields(self, checks.count, "episodes")
        checks.fields(self, checks.flag, "shared")
        if not str(self.name).replace(" ", "_").isidentifier():
            raise ConfigError(f"Pretraining.name must be a word or a few, not {self.name!r}.")


@gin.configurable
class FromRun:
    """The final team of an earlier run, whose networks must have the same sizes."""

    def __init__(self, root_dir: str = gin.REQUIRED) -> None:
        self.name = str(root_dir)
        root = Path(root_dir).expanduser()
        if not (root / "summary.json").is_file():
            raise ConfigError(f"FromRun.root_dir '{root_dir}' is not a finished run's folder.")
        folder.read_json(root / "summary.json")
        checkpoint = checkpoints.load_latest(root / "checkpoints")
        if checkpoint is None or TEAM not in checkpoint.variables:
            raise ConfigError(f"FromRun.root_dir '{root_dir}' has no checkpoint of a team.")
        self.weights: list[np.ndarray] = checkpoint.variables[TEAM]


@gin.configurable
@dataclasses.dataclass(frozen=True)
class Teammate:
    """One agent. With no arguments, a novice who learns.

    Attributes:
        knows: Its starting weights; random if None.
        learns: False freezes it.
        teaches: Whether it may advise the learners. By default it does if it knows something.
        rotation: Degrees by which its body turns every goal. No teacher is told.
    """

    knows: Pretraining | FromRun | None = None
    learns: bool = True
    teaches: bool | None = None
    rotation: float = 0.0

    def __post_init__(self) -> None:
        if not isinstance(self.knows, Pretraining | FromRun | None):
            raise ConfigError(
                f"Teammate.knows must be @Pretraining(), @FromRun() or None, not {self.knows!r}."
            )
        checks.fields(self, checks.flag, "learns")
        checks.one_of(self, (True, False, None), teaches=self.teaches)
        checks.fields(self, checks.number, "rotation")

    @property
    def advises(self) -> bool:
        return self.knows is not None if self.teaches is None else self.teaches
