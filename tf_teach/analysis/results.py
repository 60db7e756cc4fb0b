"""Reads a finished run's figures and curves, in today's terms whatever its format."""

from __future__ import annotations

import dataclasses
import math
import sys
from pathlib import Path
from typing import Any

from tf_teach.analysis.curves import Curve
from tf_teach.analysis.summary import (
    as_lowest_return,
    controls_in,
    is_lala,
    null_means_never,
    scores_in,
)
from tf_teach.errors import RunFolderError
from tf_teach.runs import folder, record


@dataclasses.dataclass
class Result:
    """The figures and curves of a run, or of one control in it.

    Attributes:
        root: The run folder.
        scores: All finite, except that a target never reached is +inf.
        curves: By metric.
    """

    root: Path
    scores: dict[str, float]
    curves: dict[str, Curve]


@dataclasses.dataclass
class FinishedRun:
    """`results` has the run's own under "", and each control's under its name."""

    seed: int
    settings: dict[str, str]
    fingerprint: dict[str, str | None]
    versions: Any
    results: dict[str, Result]


def read(root: Path, warnings: list[str]) -> FinishedRun:
    """Leaves out figures and curves that aren't numbers, and names them in `warnings`.

    Raises:
        RunFolderError: If the run is unfinished, or its seed or settings can't be read.
    """
    if not (root / "summary.json").exists():
        raise RunFolderError("it has not finished.")
    summary, settings = folder.read_json(root / "summary.json"), record.settings(root)
    if not isinstance(summary.get("seed"), int):
        raise RunFolderError("its summary.json has no 'seed'.")
    if "train.experiment" not in settings or not all(isinstance(x, str) for x in settings.values()):
        raise RunFolderError("its settings.json is damaged.")
    if summary["format_version"] == 1 and is_lala(settings):
        summary = as_lowest_return(summary)
    curves = _curves(root, is_lala(settings), warnings)
    results = {}
    for name, figures in {"": scores_in(summary), **controls_in(summary)}.items():
        own = {metric: curve for (owner, metric), curve in curves.items() if owner == name}
        results[name] = Result(root, {}, own)
        for metric, x in figures.items():
            if x is None and null_means_never(metric):
                results[name].scores[metric] = math.inf
            elif x is not None and abs(x) <= sys.float_info.max:
                results[name].scores[metric] = x
            else:
                what = f"{name} {metric}".strip()
                warnings.append(f"The {what} of {root} is left out: it is not a finite number.")
    fingerprint = record.fingerprint(root)
    return FinishedRun(summary["seed"], settings, fingerprint, summary.get("versions"), results)


def _curves(root: Path, lala: bool, warnings: list[str]) -> dict[tuple[str, str], Curve]:
    """By control and metric."""
    try:
        content = folder.read_json(root / "curves.json")
        if not isinstance(stored := content.get("curves"), dict):
            raise RunFolderError("its curves.json has no 'curves'.")
    except RunFolderError as error:
        warnings.append(f"The curves of {root} are left out: {error}")
        return {}
    if content["format_version"] == 1 and lala:
        stored = as_lowest_return(stored)
    curves = {}
    for tag, entry in stored.items():
        owner, _, metric = tag.rpartition("/")
        if curve := Curve.parse(entry):
            curves[owner, metric] = curve
        else:
            warnings.append(f"The curve {tag} of {root} is left out: it lacks a finite number.")
    return curves
