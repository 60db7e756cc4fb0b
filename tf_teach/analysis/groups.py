"""Finds finished runs, and groups those that differ only in their seed."""

from __future__ import annotations

import collections
import dataclasses
import functools
import os
import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from tf_teach.analysis import results
from tf_teach.analysis.results import FinishedRun, Result
from tf_teach.config import python_values
from tf_teach.errors import RunFolderError
from tf_teach.runs import record

_FEWEST_SEEDS = 5
_SEEDS = re.compile(r"train\.seed|(.*/)?(Matd3Training|Session)\.report_seed")
_STEP_BUDGETS = re.compile(r"(.*/)?(Matd3Training|Session|Lala|Teach)\.steps")
_TEACH_TASK = ("Teach.environment", "Teach.arguments", "Teach.max_steps", "Teach.frozen")


@dataclasses.dataclass
class Group:
    """One row of a report: a config, or a control within it.

    Attributes:
        label: Unique in the report.
        name: What the run folders are called. It is the label, unless another group took that.
        control: The control's name, or "".
        settings: All but the seeds.
        fingerprint: The user's code and data behind its first run.
        results: By seed.
    """

    label: str
    name: str
    control: str
    settings: dict[str, str]
    fingerprint: dict[str, str | None]
    results: dict[int, Result] = dataclasses.field(default_factory=dict)

    @functools.cached_property
    def environment(self) -> str:
        """Its name in gin, or the one given to `Teach`. A method of one's own may have none."""
        experiment = self.settings["train.experiment"].strip("@()")
        name = self.settings.get(f"{experiment}.environment", "unnamed").strip("@()'\"")
        return name.removeprefix(f"%{python_values.PREFIX}")

    @functools.cached_property
    def task_settings(self) -> dict[str, str]:
        """Those that say what the task is."""
        owner = self.environment.rpartition(":")[2]
        return {
            key: x
            for key, x in sorted(self.settings.items())
            if key.startswith(f"{owner}.") or (key in _TEACH_TASK and x != "None")
        }

    @functools.cached_property
    def task(self) -> str:
        """The environment, as a call with its settings. Macros are replaced by their values."""
        arguments = [
            f"{key.rpartition('.')[2]}={self.settings.get(x[1:], x) if x[:1] == '%' else x}"
            for key, x in self.task_settings.items()
            if key not in ("Teach.environment", "PettingZoo.global_state")  # Only critics see it.
        ]
        return f"{self.environment}({', '.join(arguments)})"


def collect(paths: Iterable[Path]) -> tuple[list[Group], list[str]]:
    """The runs in or below the folders, and warnings about comparing them."""
    warnings: list[str] = []
    pools = _pools(_run_folders(paths), warnings)
    if not pools:
        raise RunFolderError(" ".join(["No finished run was found.", *warnings]))
    groups: list[Group] = []
    taken: dict[str, list[FinishedRun]] = {}
    for pool in pools:
        root = pool[0].results[""].root.resolve()
        label = name = re.sub(r"-?seed\d+$", "", root.name) or root.parent.name
        if name in taken:
            label, differences = str(root), _differences(pool[0], taken[name])
            listing = textwrap.shorten(", ".join(differences), 200, placeholder=" and more")
            warnings.append(f"{label} is not pooled with {name}: they differ in {listing}.")
        taken[label] = pool
        for control in dict.fromkeys(control for run in pool for control in run.results):
            suffix = control and f": {control}"
            own = {run.seed: run.results[control] for run in pool if control in run.results}
            about = pool[0].settings, pool[0].fingerprint
            groups.append(Group(label + suffix, name + suffix, control, *about, own))
            warnings += _gaps(groups[-1], pool)
    if len({str(run.versions) for pool in pools for run in pool if run.versions}) > 1:
        warnings.append("The runs were made with different package versions.")
    return groups, [*warnings, *_doubts([group for group in groups if not group.control])]


def curve_unit(groups: Sequence[Group]) -> str:
    """Curves are compared by "steps" if a budget is in steps and all have them, or "episodes"."""
    budgets = [x for g in groups for key, x in g.settings.items() if _STEP_BUDGETS.fullmatch(key)]
    curves = [curve for g in groups for x in g.results.values() for curve in x.curves.values()]
    in_steps = set(budgets) - {"None"} and all(curve.steps is not None for curve in curves)
    return "steps" if in_steps else "episodes"


def _run_folders(paths: Iterable[Path]) -> list[Path]:
    found: dict[Path, Path] = {}
    for path in paths:
        if not path.is_dir():
            raise RunFolderError(f"{path} is not a folder.")
        for parent, children, files in os.walk(path):
            children.sort()
            if "settings.json" in files or {"summary.json", "curves.json"} <= set(files):
                found.setdefault(Path(parent).resolve(), Path(parent))
                children.clear()
    return list(found.values())


def _pools(roots: Iterable[Path], warnings: list[str]) -> list[list[FinishedRun]]:
    """Lists of runs with the same settings and code, and different seeds."""
    by_settings: dict[frozenset, list[list[FinishedRun]]] = collections.defaultdict(list)
    for root in roots:
        try:
            run = results.read(root, warnings)
        except RunFolderError as error:
            warnings.append(f"{root} is left out: {error}")
            continue
        run.settings = {key: x for key, x in run.settings.items() if not _SEEDS.fullmatch(key)}
        pools = by_settings[frozenset(run.settings.items())]
        pool = next((pool for pool in pools if not _differences(run, pool)), None)
        if pool is None:
            pools.append([run])
        elif twins := [other.results[""].root for other in pool if other.seed == run.seed]:
            warnings.append(f"{root} is left out: {twins[0]} already has seed {run.seed}.")
        else:
            pool.append(run)
    return [pool for pools in by_settings.values() for pool in pools]


def _differences(run: FinishedRun, pool: Sequence[FinishedRun]) -> list[str]:
    """The settings, code and data that keep a run out of a pool."""
    settings = {key for key, _ in run.settings.items() ^ pool[0].settings.items()}
    code = {name for x in pool for name in record.conflicts(run.fingerprint, x.fingerprint)}
    return sorted(settings | code)


def _gaps(group: Group, pool: Sequence[FinishedRun]) -> Iterator[str]:
    """Names the runs that lack a figure or a curve that others in their group have."""
    have: dict[str, set[int]] = collections.defaultdict(set)
    for seed, result in group.results.items():
        for what in [*result.scores, *(f"{metric} curve" for metric in result.curves)]:
            have[what].add(seed)
    for what, seeds in have.items():
        if lacking := [str(run.results[""].root) for run in pool if run.seed not in seeds]:
            yield f"The {what} of {group.label} is without {', '.join(lacking)}, which had none."


def _doubts(groups: list[Group]) -> Iterator[str]:
    unit, lengths = curve_unit(groups), collections.defaultdict(list)
    for group in groups:
        if (count := len(group.results)) < _FEWEST_SEEDS:
            yield f"{group.label} has {count} seed(s); an interval needs {_FEWEST_SEEDS} to hold."
        roots = [result.root for result in group.results.values()]
        extended = [str(root) for root in roots if any(root.glob("summary-*.json"))]
        if 0 < len(extended) < len(roots):
            yield (
                f"{group.label} pools fresh runs with {', '.join(extended)}, extended from a "
                "smaller budget, whose learning rates and curve points may have differed."
            )
        curves = [curve for result in group.results.values() for curve in result.curves.values()]
        if curves:
            lengths[max(getattr(curve, unit)[-1] for curve in curves)].append(group.label)
    if len(tasks := {group.task for group in groups}) > 1:
        yield f"Not comparable: the environments differ, {' and '.join(sorted(tasks))}."
    unnamed = [x for x in groups if python_values.PREFIX in str(x.task_settings)]
    for other in unnamed[1:]:
        changes = record.conflicts(unnamed[0].fingerprint, other.fingerprint)
        if changes and other.task == unnamed[0].task:
            yield (
                f"Perhaps not comparable: the environments of {unnamed[0].label} and {other.label} "
                f"were passed from Python, and the runs differ in {', '.join(changes)}."
            )
    # A budget in steps is overshot by a little, and not equally in every run.
    if lengths and max(lengths) > min(lengths) * (1.05 if unit == "steps" else 1):
        listing = "; ".join(f"{n:.0f} for {', '.join(who)}" for n, who in lengths.items())
        yield f"Not comparable: the training {unit} differ, {listing}."
