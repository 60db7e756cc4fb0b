"""The one way to name a teammate, and where its prior knowledge comes from."""

from __future__ import annotations

import dataclasses
from pathlib import Path

import gin

from tf_teach.agents.pretraining import Pretraining
from tf_teach.config import checks
from tf_teach.errors import ConfigError
from tf_teach.runs import checkpoints, folder

TEAM = "team"
"""The checkpoint group in which every run keeps its team's policy."""


class StoredTeam:
    """The team in the newest checkpoint of an earlier run.

    Attributes:
        name: The run folder.
        weights: Its policy's.
    """

    def __init__(self, root_dir: str) -> None:
        self.name = str(root_dir)
        checkpoint = checkpoints.load_latest(
            Path(root_dir).expanduser() / "checkpoints", with_replay=False
        )
        if checkpoint is None or TEAM not in checkpoint.variables:
            raise ConfigError(f"{root_dir} holds no checkpoint of a team.")
        self.weights = checkpoint.variables[TEAM]


@gin.configurable
class FromRun(StoredTeam):
    """The final team of an earlier run, whose learner must be of the same kind and sizes."""

    def __init__(self, root_dir: str = gin.REQUIRED) -> None:
        summary = Path(root_dir).expanduser() / "summary.json"
        if not summary.is_file():
            raise ConfigError(f"FromRun.root_dir '{root_dir}' is not a finished run's folder.")
        folder.read_json(summary)
        super().__init__(root_dir)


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

    knows: Pretraining | StoredTeam | None = None
    learns: bool = True
    teaches: bool | None = None
    rotation: float = 0.0

    def __post_init__(self) -> None:
        if not isinstance(self.knows, Pretraining | StoredTeam | None):
            raise ConfigError(
                f"Teammate.knows must be @Pretraining(), @FromRun() or None, not {self.knows!r}."
            )
        checks.fields(self, checks.flag, "learns")
        checks.one_of(self, (True, False, None), teaches=self.teaches)
        checks.fields(self, checks.number, "rotation")

    @property
    def advises(self) -> bool:
        return self.knows is not None if self.teaches is None else self.teaches


def plain_teammate(knows: StoredTeam | None = None, learns: bool = True) -> Teammate:
    """One that no gin binding changes."""
    return Teammate(knows, learns, teaches=None, rotation=0.0)
