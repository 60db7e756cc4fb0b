"""Regenerates the tables of docs/results-hmat.md: python -m benchmarks.hmat TABLE [TABLE ...]"""

from __future__ import annotations

from pathlib import Path

from benchmarks.command_line import run_tables
from tf_teach.terminal import quiet

_RESULTS = (
    "one_box",
    "two_box",
    "all_rules",
    "rotated",
    "rotated_blind",
    "reward_correlation",
    "advice_used",
    "transfer",
    "three_agents",
)
_TUNING = ("tune_one_box", "tune_two_box")


def _make(table: str, root: Path) -> None:
    quiet.import_libraries()
    from benchmarks import hmat_rules, hmat_tables

    if table in _TUNING:
        hmat_rules.tune(root, table.removeprefix("tune_"))
    else:
        getattr(hmat_tables, table)(root)


if __name__ == "__main__":
    run_tables(__doc__, "hmat", _RESULTS + _TUNING, _make)
