"""Regenerates the tables of docs/results-lala.md: python -m benchmarks.lala TABLE [TABLE ...]"""

from __future__ import annotations

from pathlib import Path

from benchmarks.command_line import run_tables
from tf_teach.terminal import quiet

_LEARNING = ("default", "table1", "ablations", "flat", "inputs")
_SIZES = ("reference", "transfer", "advisor")
_HEADLINES = ("default", "transfer")  # Five seeds are too few for these: single ones fail.


def _make(table: str, root: Path) -> None:
    quiet.import_libraries()
    from benchmarks import lala_learning, lala_sizes

    seeds = range(20 if table in _HEADLINES else 5)
    if table in _LEARNING:
        lala_learning.report(table, root, seeds)
    else:
        getattr(lala_sizes, table)(root, seeds)


if __name__ == "__main__":
    run_tables(__doc__, "lala", _LEARNING + _SIZES, _make)
