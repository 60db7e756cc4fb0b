"""Keeps a stored run's settings meaning what they meant, as tf_teach changes.

A shipped config or a default may change freely, since a run stores the ones that it began with.
A new parameter needs an entry in `ADDED`.
"""

from __future__ import annotations

import dataclasses
import json
import re
from collections.abc import Mapping
from pathlib import Path

from tf_teach.config import files as config_files

ADDED: dict[str, dict[str, object]] = {
    "Discriminators": {"normalize_observations": False},
    "FlatQNetwork": {"comparisons": False, "memory": 0, "normalize_observations": False},
    "Hmat": {"keep_best": False},
    "Lala": {
        "keep_best": False,
        "learner": None,
        "replay_steps": None,
        "steps": None,
        "teammates": None,
        "unroll_steps": None,
    },
    "Matd3Training": {"keep_best": False, "report_seed": "reporting", "steps": None},
    "PettingZoo": {"global_state": False},
    "Pretraining": {"steps": None},
    "QTeam": {
        "double": False,
        "exploration_share": 0.0,
        "mixing": None,
        "rewarded_share": 0.0,
        "signalling": 0.0,
        "trace_decay": 0.0,
        "weight_decay": 0.0,
        **dict.fromkeys(["batch_size", "replay_steps", "updates", "window"]),
    },
    "Schedule": {"random_steps": None, "unroll_steps": None},
    "Session": {"report_seed": "reporting", "steps": None, "unroll_steps": None},
    "Teach": {"controls": (), "experts": None, "frozen": None},
    "Td3": {
        "comparisons": False,
        "memory": 0,
        "normalize_observations": False,
        "replay_steps": None,
        "return_steps": 1,
    },
}
"""Parameters added since format 1, each with the value that behaves as runs without it did."""

Settings = dict[str, str]
"""Values as gin writes them, by names such as `student/Td3.gamma`. A macro goes by its name."""


@dataclasses.dataclass(frozen=True)
class Shipped:
    """What tf_teach shipped when a run began.

    Attributes:
        files: The text of gin files, by their paths in `gin_configs/`.
        defaults: Each configurable's defaults, as Python literals.
        checked_effects: Whether a user's binding that had no effect was refused.
    """

    files: dict[str, str] = dataclasses.field(default_factory=dict)
    defaults: dict[str, dict[str, str]] = dataclasses.field(default_factory=dict)
    checked_effects: bool = True

    @classmethod
    def in_format_1(cls) -> Shipped:
        """Runs of format 1 don't store this. It was the same for all of them."""
        stored = json.loads(Path(__file__).with_name("format_1.json").read_text())
        return cls(**stored, checked_effects=False)

    def changed_files(self) -> list[str]:
        """Those that now say something else."""

        def statements(text: str) -> list[str]:
            return re.sub("#.*", "", text).split()

        now = {name: config_files.SHIPPED / name for name in self.files}
        return [
            name
            for name, path in now.items()
            if not path.exists()
            or statements(config_files.text_of(path)) != statements(self.files[name])
        ]

    def defaults_of(self, name: str) -> dict[str, str]:
        """The values that make a configurable behave as it did then."""
        added = {parameter: repr(value) for parameter, value in ADDED.get(name, {}).items()}
        return added | self.defaults.get(name, {})


def migrated(settings: Mapping[str, str]) -> Settings:
    """The settings, with the parameters that their configurables have gained since."""
    owners = {key.rpartition(".")[0] for key in settings}
    gained = {
        f"{owner}.{parameter}": repr(value)
        for owner in sorted(owners)
        for parameter, value in ADDED.get(owner.rpartition("/")[2], {}).items()
    }
    return gained | dict(settings)


def with_unrecorded_defaults(settings: Mapping[str, str], shipped: Shipped) -> Settings:
    """Format 1 recorded only the bound parameters of a LALA run's `QTeam` and `Advising`."""
    names = ["QTeam"] if settings.get("Lala.advising") == "None" else ["QTeam", "Advising"]
    defaults = {
        f"{name}.{parameter}": value
        for name in names
        for parameter, value in shipped.defaults.get(name, {}).items()
    }
    return (defaults if "Lala.environment" in settings else {}) | dict(settings)


def without_modules(settings: Mapping[str, str]) -> Settings:
    """Format 1 wrote `@module.Name` or `module.Name.x` wherever a user or gin chose to."""
    return {
        re.sub(r"(?:\w+\.)+(\w+\.\w+)$", r"\1", key): re.sub(
            r"(?<![^ (\[])(@(?:[\w.]+/)*)(?:\w+\.)+", r"\1", value
        )
        for key, value in settings.items()
    }
