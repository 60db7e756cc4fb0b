"""Which entries of a `summary.json` are results. Light, as `import tf_teach` loads it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

_BOOKKEEPING = ("format_version", "seed", "wall_seconds", "episodes", "simulator_episodes")
_NOT_CONTROLS = ("steps", "versions", "best_at")


def scores_in(summary: dict[str, Any]) -> dict[str, float | None]:
    """The figures at one level of a summary. True and False are not figures."""
    numbers = {key: x for key, x in summary.items() if isinstance(x, int | float | None)}
    return {
        key: x for key, x in numbers.items() if key not in _BOOKKEEPING and not isinstance(x, bool)
    }


def controls_in(summary: dict[str, Any]) -> dict[str, dict[str, float | None]]:
    """The figures of the controls that a summary holds beside its own."""
    rows = {name: scores_in(row) for name, row in summary.items() if isinstance(row, dict)}
    return {name: row for name, row in rows.items() if row and name not in _NOT_CONTROLS}


def null_means_never(metric: str) -> bool:
    """Whether a null figure says that a target was never reached. Any other null is unknown."""
    return metric.endswith("_to_target")


def is_lala(settings: Mapping[str, str]) -> bool:
    return any(key.rpartition("/")[2].startswith("Lala.") for key in settings)


def as_lowest_return(entries: dict[str, Any]) -> dict[str, Any]:
    """Renames a format 1 LALA run's figures or curves: its return was the lowest agent's."""
    old = ("final_return", "return")
    return {"lowest_return" if key in old else key: x for key, x in entries.items()}
