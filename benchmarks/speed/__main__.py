"""Regenerates the tables of docs/speed.md. It needs two idle cores, and PyPI for the peers."""

from __future__ import annotations

from pathlib import Path

from benchmarks.command_line import run_tables
from benchmarks.speed import interfaces, own_tables, peer_tables

_TABLES = {
    table.__name__: table
    for table in (
        peer_tables.update,
        peer_tables.steps,
        peer_tables.session,
        peer_tables.job,
        peer_tables.spread,
        interfaces.training,
        interfaces.afterwards,
        own_tables.pretraining,
        own_tables.lala,
        own_tables.driver,
        own_tables.long_episodes,
        own_tables.serving,
        own_tables.outputs,
        own_tables.sweep,
        own_tables.collectors,
    )
}


def _make(table: str, root: Path) -> None:
    _TABLES[table](root)


if __name__ == "__main__":
    run_tables(__doc__, "speed", list(_TABLES), _make)
