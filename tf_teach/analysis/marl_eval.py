"""Learning curves in marl-eval's layout: environment -> task -> algorithm -> run -> step.

Within an environment, marl-eval needs the same algorithms under every task, and the same run names,
metrics and number of steps under every algorithm. It takes the steps to be evenly spaced, ignores
the case of names, and refuses commas in an algorithm's.
"""

from __future__ import annotations

import collections
import re
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from tf_teach.analysis.curves import shared_range
from tf_teach.analysis.groups import Group, curve_unit
from tf_teach.analysis.results import Result
from tf_teach.runs.folder import safe_name

FINAL = "final_in_place_of_absolute_metrics"
"""marl-eval's `absolute_metrics` are the best policy's, on ten times the episodes. A run's summary
is not that, so we don't use that key. marl-eval aggregates any with "absolute" in it."""

_IN_SUMMARY = {"return": "final_return", "success": "success_rate", "steps": "mean_steps"}

Runs = dict[int, Result]
Tasks = dict[str, dict[str, Runs]]
"""task -> algorithm -> seed -> result."""


def layout(groups: Sequence[Group], warnings: list[str]) -> dict[str, Any]:
    """The content of `marl_eval.json`. What has to be left out is named in `warnings`."""
    data: dict[str, Any] = {}
    for name, tasks in _environments(groups).items():
        omitted: list[str] = []
        if environment := _environment(tasks, curve_unit(groups), omitted):
            data[name] = environment
        if omitted:
            reason = "marl-eval needs the same number of runs, and the same curves, throughout"
            warnings.append(f"marl_eval.json lacks {', '.join(omitted)} in {name}: {reason}.")
    return data


def _environments(groups: Sequence[Group]) -> dict[str, Tasks]:
    """Tasks share an environment if they have the same algorithms."""
    tasks: dict[tuple[str, str], dict[str, Runs]] = collections.defaultdict(dict)
    for group in groups:
        if runs := {seed: x for seed, x in sorted(group.results.items()) if x.curves}:
            algorithms = tasks[group.environment, group.task]
            algorithms[_unused(_algorithm(group, groups), algorithms)] = runs
    alike: dict[tuple[str, frozenset[str]], Tasks] = collections.defaultdict(dict)
    for (environment, task), algorithms in tasks.items():
        siblings = alike[environment, frozenset(algorithms)]
        siblings[_unused(task, siblings)] = algorithms
    named: dict[str, Tasks] = {}
    for (environment, _), siblings in alike.items():
        named[_unused(environment, named)] = siblings
    return named


def _algorithm(group: Group, groups: Sequence[Group]) -> str:
    """The words that its name shares with the groups that differ from it only in their task."""

    def words(name: str) -> list[str]:
        return re.findall(r"[_,+:]*[^_,+:]+", name)

    if "Teach.environment" in group.settings:
        # By default, such a run's folder is named after its task alone.
        default = group.name.startswith(safe_name(group.environment).lstrip("._")[:90])
        if default and not group.control:
            return "Teach"
    name = words(group.name)
    for other in groups:
        if other.task != group.task and other.control == group.control:
            differences = group.settings.items() ^ other.settings.items()
            if all(key in group.task_settings | other.task_settings for key, _ in differences):
                name = [word for word in name if word in words(other.name)]
    return ("".join(name).lstrip("_,+: ") or group.name).replace(",", ";")


def _unused(name: str, taken: Collection[str]) -> str:
    candidates = [name, *(f"{name} ({number + 2})" for number in range(len(taken)))]
    lowered = {x.lower() for x in taken}
    return next(x for x in candidates if x.lower() not in lowered)


def _environment(tasks: Tasks, unit: str, omitted: list[str]) -> dict[str, Any]:
    every = [runs for algorithms in tasks.values() for runs in algorithms.values()]
    count = min(map(len, every))
    omitted += dict.fromkeys(str(x.root) for runs in every for x in list(runs.values())[count:])
    seeds = {tuple(runs)[:count] for runs in every}
    names = [f"run_{i + 1}" for i in range(count)] if len(seeds) > 1 else []
    names = names or [f"seed_{seed}" for seed in seeds.pop()]
    kept = {
        task: {name: list(runs.values())[:count] for name, runs in algorithms.items()}
        for task, algorithms in tasks.items()
    }
    by_task = {task: [x for runs in each.values() for x in runs] for task, each in kept.items()}
    results = [x for each in by_task.values() for x in each]
    known = dict.fromkeys(metric for x in results for metric in x.curves)
    metrics = [metric for metric in known if all(metric in x.curves for x in results)]
    omitted += [f"the curve {metric}" for metric in known if metric not in metrics]
    if not metrics:
        return {}
    points = max(len(x.curves[metric].values) for x in results for metric in metrics)
    data = {}
    for task, algorithms in kept.items():
        places = shared_range([x.curves[m] for x in by_task[task] for m in metrics], unit)
        if not len(places):
            omitted.append(f"{task}, whose curves share no range,")
            continue
        grid = np.linspace(places[0], places[-1], points).round()
        data[task] = {
            algorithm: {n: _run(x, metrics, grid, unit) for n, x in zip(names, runs, strict=True)}
            for algorithm, runs in algorithms.items()
        }
    return data


def _run(result: Result, metrics: list[str], grid: np.ndarray, unit: str) -> dict[str, Any]:
    values = {metric: result.curves[metric].at(grid, unit).tolist() for metric in metrics}
    steps: dict[str, Any] = {
        f"step_{i + 1}": {"step_count": int(place), **{m: [values[m][i]] for m in metrics}}
        for i, place in enumerate(grid)
    }
    last = {metric: float(result.curves[metric].values[-1]) for metric in metrics}
    return steps | {FINAL: {m: [result.scores.get(_IN_SUMMARY.get(m, m), last[m])] for m in last}}
