"""What a finished run tells its user: a short table, and where everything is."""

from __future__ import annotations

import dataclasses
import shlex
from pathlib import Path
from typing import Any

from tf_teach.analysis.summary import (
    as_lowest_return,
    controls_in,
    is_lala,
    null_means_never,
    scores_in,
)
from tf_teach.runs import record


@dataclasses.dataclass(frozen=True)
class Outcome:
    """A finished run. Print it for a table of results.

    Attributes:
        root_dir: The run folder.
        summary: The content of its `summary.json`.
    """

    root_dir: Path
    summary: dict[str, Any]

    def export(self, name: str) -> Path:
        """The newest version of the `team` or `advisor` SavedModel."""
        return max((self.root_dir / "export" / name).glob("[0-9]*"), key=lambda p: int(p.name))

    def __str__(self) -> str:
        places = [
            *self._steps(),
            *self._best(),
            ("results", self.root_dir / "summary.json"),
            *[("picture", path) for path in sorted(self.root_dir.glob("*.[pg][ni][gf]"))],
            *[(path.name, self.export(path.name)) for path in self.root_dir.glob("export/*")],
            ("watch", f"tensorboard --logdir={shlex.quote(str(self.root_dir))}"),
        ]
        lines = [*self._table(), ""]
        if self.summary.get("better_than_random") is False:
            lines += ["This team is no better than one that acts at random.", ""]
        lines += [f"{label:<8} {place}" for label, place in places]
        return "\n".join([f"Finished in {self.summary['wall_seconds']:.0f} s.", "", *lines])

    def _steps(self) -> list[tuple[str, str]]:
        """A line on what the environment steps went to, if the run counted them."""
        steps = self.summary.get("steps")
        counts = scores_in(steps) if isinstance(steps, dict) else {}
        spent = ", ".join(f"{count:,} {use}" for use, count in counts.items() if count)
        return [("steps", spent)] if spent else []

    def _best(self) -> list[tuple[str, str]]:
        """A line on where the exported team came from, if the run picked its best."""
        counts = self.summary.get("best_at") or {}
        when = " and ".join(f"{x:,} {unit}" for unit, x in counts.items() if x is not None)
        return [("best", f"after {when}")] if when else []

    def _table(self) -> list[str]:
        summary = self.summary
        if summary.get("format_version") == 1 and is_lala(record.settings(self.root_dir)):
            summary = as_lowest_return(summary)
        rows = {"this run": scores_in(summary)} | controls_in(summary)
        metrics = dict.fromkeys(metric for row in rows.values() for metric in row)
        cells = [["", *metrics]] + [
            [name, *(_cell(metric, row) for metric in metrics)] for name, row in rows.items()
        ]
        first, *widths = (max(map(len, column)) for column in zip(*cells, strict=True))
        lines = ([row[0].ljust(first), *map(str.rjust, row[1:], widths)] for row in cells)
        return ["  ".join(line).rstrip() for line in lines]


def _cell(metric: str, row: dict[str, float | None]) -> str:
    if (value := row.get(metric)) is None:
        return "never" if metric in row and null_means_never(metric) else ""
    return f"{value:.4g}" if abs(value) < 1000 else f"{value:,.0f}"
