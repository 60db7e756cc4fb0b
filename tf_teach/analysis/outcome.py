"""What a finished run tells its user: a short table, and where everything is."""

from __future__ import annotations

import dataclasses
import shlex
from pathlib import Path
from typing import Any

from tf_teach.analysis.groups import controls_in, scores_in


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
            ("results", self.root_dir / "summary.json"),
            *[("picture", path) for path in sorted(self.root_dir.glob("*.[pg][ni][gf]"))],
            *[(path.name, self.export(path.name)) for path in self.root_dir.glob("export/*")],
            ("watch", f"tensorboard --logdir={shlex.quote(str(self.root_dir))}"),
        ]
        lines = [*self._table(), "", *(f"{label:<8} {place}" for label, place in places)]
        return "\n".join([f"Finished in {self.summary['wall_seconds']:.0f} s.", "", *lines])

    def _table(self) -> list[str]:
        main = scores_in(self.summary)
        rows = {"this run": main} | controls_in(self.summary)
        cells = [["", *main]] + [
            [name, *(_cell(row[column]) if column in row else "" for column in main)]
            for name, row in rows.items()
        ]
        first, *widths = (max(map(len, column)) for column in zip(*cells, strict=True))
        return ["  ".join([row[0].ljust(first), *map(str.rjust, row[1:], widths)]) for row in cells]


def _cell(value: float | None) -> str:
    if value is None:
        return "never"
    return f"{value:.4g}" if abs(value) < 1000 else f"{value:,.0f}"
