"""What a method gives the run machinery."""

from __future__ import annotations

import abc
from collections.abc import Callable
from typing import Any

from tf_teach.runs.collection import Collection, Iteration
from tf_teach.runs.run import Run

__all__ = ["Collection", "Experiment", "Iteration"]


class Experiment(abc.ABC):
    """A whole job, bound in gin as `train.experiment`.

    Build every gin-configurable part in the constructor. Bad values are then refused before any
    training, and the run folder records every setting before the run starts.

    Attributes:
        budget: The constructor parameter that may grow to extend an existing run.
    """

    budget = "episodes"

    @abc.abstractmethod
    def tables(self) -> dict[str, int]:
        """The replay tables it needs, with their capacities in items."""

    @abc.abstractmethod
    def run(self, run: Run) -> dict[str, Any]:
        """Trains, evaluates and exports. Returns the method's part of `summary.json`.

        Its numbers are printed as a table at the end; a nested dict of them is a row of its own.
        """

    def collection(self) -> Collection | None:
        """What `launchers.collect` does; None if the run can't be spread over hosts."""
        return None

    @classmethod
    def configured_environment(cls, setting: Callable[[str], Any]) -> Any:
        """Its environment alone, for `evaluate`. `setting` gives a parameter's bound value."""
        return setting("environment")

    def close(self) -> None:  # noqa: B027
        """Releases its environments."""
