"""Which entries of a `summary.json` are results. Light, as `import tf_teach` loads it."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

from tf_teach.runs import record

_BOOKKEEPING = ("format_version", "seed", "wall_seconds", "episodes", "simulator_episodes")
_NOT_CONTROLS = ("steps", "versions")


def scores_in(summary: dict[str, Any]) -> dict[str, float | None]:
    """The figures at one level of a summary."""
    numbers = {key: x for key, x in summary.items() if isinstance(x, int | float | None)}
    return {key: x for key, x in numbers.items() if key not in _BOOKKEEPING}


def controls_in(summary: dict[str, Any]) -> dict[str, dict[str, float | None]]:
    """The figures of the controls that a summary holds beside its own."""
    rows = {name: scores_in(row) for name, row in summary.items() if isinstance(row, dict)}
    return {name: row for name, row in rows.items() if row and name not in _NOT_CONTROLS}


def null_means_never(metric: str) -> bool:
    """Whether a null figure says that a target was never reached. Any other null is unknown."""
    return metric.endswith("_to_target")


def holds_lowest_return(content: dict[str, Any], root: Path) -> bool:
    """Whether the return in a run's file is the lowest agent's, as LALA's was in format 1."""
    old = content.get("format_version") == 1
    return old and any(re.search(r"\bLala\.", key) for key in record.settings(root))


def as_lowest_return(entries: dict[str, Any]) -> dict[str, Any]:
    """Gives such a file's figures, or curves, their names of today."""
    old = ("final_return", "return")
    return {"lowest_return" if key in old else key: x for key, x in entries.items()}
