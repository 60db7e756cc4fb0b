"""Starting, resuming, extending and finishing the run in a locked folder.

An extension leaves the finished run's results as they are until it has its own. The checkpoints of
other budgets wait in `other_budgets/`, so a mistyped extension can be undone and loses nothing.
"""

from __future__ import annotations

import dataclasses
import shutil
from pathlib import Path
from typing import Any

from tf_teach.errors import RunFolderError
from tf_teach.runs import folder
from tf_teach.runs.atomic import SCRATCH_PREFIX, atomically, write_json, write_text
from tf_teach.runs.identity import Identity
from tf_teach.runs.record import Record

_OTHER_BUDGETS = "other_budgets"
_WORK = ("checkpoints/[0-9]*", f"{_OTHER_BUDGETS}/*/[0-9]*", "summary*.json", "export/*/[0-9]*")
_MOST_NAMED = 8


def holds_a_run(root: Path) -> bool:
    """Before its first checkpoint or result, a run has nothing to protect."""
    return (root / "settings.json").exists() and any(any(root.glob(x)) for x in _WORK)


def claim(root: Path, identity: Identity) -> dict[str, Any] | None:
    """Readies the folder for this run. Returns its summary if it has already finished there."""
    summary, fingerprint = root / "summary.json", root / "fingerprint.json"
    if holds_a_run(root):
        stored = Record.read(root)
        _refuse_another_run(root, identity, stored)
    else:
        stored = Record(identity.settings, identity.shipped)
        fingerprint.unlink(missing_ok=True)
    budget, earlier = identity.budget_in(identity.settings), identity.budget_in(stored.settings)
    finished = summary.exists() and budget == earlier
    _set_checkpoints_aside(root, stored.extending_to or earlier, budget)
    if stored.exports is None or (summary.exists() and not stored.extending_to):
        stored.exports = _exports(root)
    for unfinished in set(_exports(root)) - set(stored.exports):
        shutil.rmtree(root / "export" / unfinished)
    if not finished or stored.extending_to:
        kept = finished or budget > earlier
        settings = identity.settings | stored.settings if kept else identity.settings
        extending_to = budget if budget > earlier else None
        shipped = dataclasses.replace(
            identity.shipped, files=identity.shipped.files | stored.shipped.files
        )
        Record(settings, shipped, extending_to, stored.exports).write(root)
    _restore_checkpoints(root, budget)
    if not finished or stored.format_version > 1:
        identity.fingerprint.save(root)
    if finished:
        return folder.read_json(summary)
    if not summary.exists():
        write_text(root / "config.gin", identity.config_for(root))
    for leftover in list(root.rglob(f"{SCRATCH_PREFIX}*")):
        shutil.rmtree(leftover, ignore_errors=True)
    return None


def finish(root: Path, identity: Identity, curves: dict[str, Any], summary: dict[str, Any]) -> None:
    """Writes the results. If it is cut short at any point, the same command completes the run."""
    if (earlier := root / "summary.json").exists():
        numbers = (x.stem.removeprefix("summary-") for x in root.glob("summary-*.json"))
        last = max((int(x) for x in numbers if x.isdecimal()), default=0)
        earlier.rename(root / f"summary-{last + 1}.json")
    record = dataclasses.replace(Record.read(root), settings=identity.settings, extending_to=None)
    record.write(root)
    write_text(root / "config.gin", identity.config_for(root))
    shutil.rmtree(root / _OTHER_BUDGETS, ignore_errors=True)
    version = {"format_version": folder.FORMAT_VERSION}
    write_json(root / "curves.json", {**version, "curves": curves})
    write_json(root / "summary.json", version | summary)
    record.exports = _exports(root)
    record.write(root)


def _refuse_another_run(root: Path, identity: Identity, stored: Record) -> None:
    if differences := identity.differences(stored, (root / "summary.json").exists()):
        raise RunFolderError(
            f"{root} holds another run: {'; '.join(differences)}. Choose another --root_dir."
        )
    if changes := identity.fingerprint.changes_since(root):
        more = f" and {len(changes) - _MOST_NAMED} more" if len(changes) > _MOST_NAMED else ""
        raise RunFolderError(
            f"{root} holds a run from before a change to {', '.join(changes[:_MOST_NAMED])}{more}. "
            f"Choose another --root_dir or, if that can't affect results, delete fingerprint.json."
        )


def _exports(root: Path) -> list[str]:
    return sorted(
        f"{x.parent.name}/{x.name}" for x in root.glob("export/*/*") if x.name.isdecimal()
    )


def _set_checkpoints_aside(root: Path, current: int, budget: int) -> None:
    """Unless they were made for this budget."""
    if current != budget and (root / "checkpoints").exists():
        aside = root / _OTHER_BUDGETS / str(current)
        shutil.rmtree(aside, ignore_errors=True)
        aside.parent.mkdir(exist_ok=True)
        (root / "checkpoints").rename(aside)


def _restore_checkpoints(root: Path, budget: int) -> None:
    """Goes on from the largest budget that is no larger than this one."""
    usable = [int(x.name) for x in root.glob(f"{_OTHER_BUDGETS}/[0-9]*") if int(x.name) <= budget]
    if usable and not (root / "checkpoints").exists():
        aside = root / _OTHER_BUDGETS / str(max(usable))
        if max(usable) == budget:
            aside.rename(root / "checkpoints")
        else:
            with atomically(root / "checkpoints") as draft:
                shutil.copytree(aside, draft)
