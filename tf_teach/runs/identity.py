"""What makes a run the run it is."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import gin

from tf_teach.config import bindings, effects, migration, search_path
from tf_teach.config.loading import Config
from tf_teach.errors import ConfigError
from tf_teach.runs.dependencies import files, reach
from tf_teach.runs.fingerprint import Fingerprint
from tf_teach.runs.record import Record
from tf_teach.terminal import progress

_HARMLESS_TO_CHANGE = (
    "train.checkpoint_seconds",
    "ReverbReplay.deadline_seconds",
    "PettingZoo.processes",
)
_REPLAY = "train.replay"


@dataclasses.dataclass(frozen=True)
class Identity:
    """Its settings, and the code and data behind them.

    Attributes:
        text: The operative gin config.
        settings: Those that affect the result.
        budget: The name of the one that may grow.
        bound: The names of those that the config set. The others are defaults.
        unbuilt: The names of those that only training will read.
        shipped: The shipped files and defaults that the settings came from.
        gin_files: The user's own.
        fingerprint: The user's code and data.
    """

    text: str
    settings: migration.Settings
    budget: str
    bound: set[str]
    unbuilt: set[str]
    shipped: migration.Shipped
    gin_files: list[Path]
    fingerprint: Fingerprint

    @classmethod
    def after_building(cls, config: Config, experiment: Any, opened: files.Opened) -> Identity:
        """Refuses a config in which a binding by the user has no effect."""
        operative, later, roots, walk = reach.of_config()
        checked = [
            x._replace(where="") if operative.name(x[:3]) in _HARMLESS_TO_CHANGE else x
            for x in config.bindings
        ]
        try:
            effects.check(checked, operative, later, walk.words)
        except ConfigError as error:
            if config.shipped.checked_effects:
                raise
            progress.say(str(error))  # The command that began a stored run must go on working.
        values = operative.settings()
        names = {key: operative.name(key) for key in values}
        settings = {names[x]: values[x] for x in values if names[x] not in _HARMLESS_TO_CHANGE}
        bound = {binding[:3]: binding for binding in config.bindings}
        kinds: list[Any] = [
            gin.config._INVERSE_REGISTRY.get(kind) for kind in type(experiment).__mro__
        ]
        budgets = [
            names[key]
            for kind in kinds
            for key in values
            if kind and key[1:] == (kind.selector, experiment.budget)
        ]
        defaults = {
            gin.config._REGISTRY[selector].name: own
            for _, selector in operative.built
            if (own := bindings.defaults(selector))
        }
        if config.shipped.defaults:
            defaults = {x: own | config.shipped.defaults_of(x) for x, own in defaults.items()}
        return cls(
            operative.text(),
            settings,
            next(iter(budgets), ""),
            {names[key] for key in values if bindings.winner(bound, key)},
            {names[key] for key in values if key[2] not in operative.built.get(key[:2], ())},
            dataclasses.replace(config.shipped, defaults=defaults),
            config.users_files,
            Fingerprint(roots, walk, opened),
        )

    @property
    def digest(self) -> str:
        """Alike on every host, and for every budget."""
        settings = self._budget_resolved(self.settings)
        fixed = sorted(x for x in settings.items() if x[0] not in (self.budget, _REPLAY))
        return files.digest_of(fixed, sorted(self.fingerprint.sources.items()))[:16]

    def for_replay_server(self) -> Identity:
        """The extra setting keeps a server and a learner out of each other's folders."""
        settings = self.settings | {"launcher": "launchers.replay"}
        return dataclasses.replace(self, settings=settings, bound=self.bound | {"launcher"})

    def config_for(self, root: Path) -> str:
        """The content of `config.gin`."""
        folders = {x.parent: x for x in [*self.gin_files, *self.fingerprint.neighbours]}
        return "".join(search_path.note(path, root) for path in folders.values()) + self.text

    def budget_in(self, settings: Mapping[str, str]) -> int:
        """0 if they have no budget that could grow."""
        value = self._budget_resolved(settings).get(self.budget, "")
        return int(value) if value.isdecimal() else 0

    def differences(self, stored: Record, finished: bool) -> list[str]:
        """What keeps this from going on with a stored run, in words."""
        then, now = self._budget_resolved(stored.settings), self._budget_resolved(self.settings)
        # A parameter that the stored run knew nothing of differs only if the config sets it.
        gained = now.keys() - then.keys()
        then = {x: value for x, value in migration.migrated(then).items() if x in then or x in now}
        allowed = gained - self.bound
        if stored.format_version == 1:  # It left out what only training reads.
            allowed |= gained & self.unbuilt
        if extends := self.budget_in(now) > self.budget_in(then) > 0:
            allowed.add(self.budget)
        # A machine on which Reverb's server can't be guarded must be able to finish the run.
        if now.get(_REPLAY) == "@InProcessReplay()" and (extends or not finished):
            allowed.add(_REPLAY)
        return [
            f"{name} was {then.get(name, 'unset')} and is now {now.get(name, 'unset')}"
            for name in sorted((then | now).keys() - allowed)
            if then.get(name) != now.get(name)
        ]

    def _budget_resolved(self, settings: Mapping[str, str]) -> migration.Settings:
        """With a number in place of a macro for the budget, so that the macro can extend a run."""
        settings = dict(settings)
        while (value := settings.get(self.budget, "")).startswith("%") and value[1:] in settings:
            settings[self.budget] = settings[value[1:]]
            if not any(re.search(rf"{re.escape(value)}\b", x) for x in settings.values()):
                del settings[value[1:]]
        if value.endswith(".0"):  # As 5e5 is written.
            settings[self.budget] = value.removesuffix(".0")
        return settings
