import json
import tempfile
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

import tf_teach
from tests.analysis.stored_runs import store
from tf_teach.analysis import groups, marl_eval


def layout(folder):
    warnings = []
    return marl_eval.layout(groups.collect([folder])[0], warnings), " ".join(warnings)


def test_a_run_is_evenly_spaced_and_ends_with_the_final_policys_figures(tmp_path):
    curves = {"return": ([0, 10, 40], [0.0, 1.0, 4.0])}
    store(tmp_path / "runs/a/seed3", 3, {"final_return": 5.0}, curves)
    tf_teach.report(tmp_path / "runs", out_dir=tmp_path)
    data = json.loads((tmp_path / "marl_eval.json").read_text())
    assert data["BoxPush"]["BoxPush(boxes=1)"]["a"]["seed_3"] == {
        "step_1": {"step_count": 0, "return": [0.0]},
        "step_2": {"step_count": 20, "return": [2.0]},
        "step_3": {"step_count": 40, "return": [4.0]},
        "final_in_place_of_absolute_metrics": {"return": [5.0]},
    }


def test_a_sweep_over_tasks_and_settings_has_the_same_algorithms_under_each_task(tmp_path):
    for boxes in "12":
        for tau in ("0.1", "0.2"):
            root = tmp_path / f"push,BoxPush.boxes={boxes},Td3.tau={tau}/seed0"
            store(root, 0, {}, None, {"BoxPush.boxes": boxes, "Td3.tau": tau})
    data, warnings = layout(tmp_path)
    names = ["push;Td3.tau=0.1", "push;Td3.tau=0.2"]
    assert {task: list(x) for task, x in data["BoxPush"].items()} == {
        "BoxPush(boxes=1)": names,
        "BoxPush(boxes=2)": names,
    }
    assert not warnings


def test_different_methods_on_different_tasks_are_not_taken_for_one(tmp_path):
    store(tmp_path / "push_one/seed0", 0, {}, None, {"BoxPush.boxes": "1", "Td3.tau": "0.1"})
    store(tmp_path / "push_two/seed0", 0, {}, None, {"BoxPush.boxes": "2", "Td3.tau": "0.2"})
    algorithms = [list(x) for tasks in layout(tmp_path)[0].values() for x in tasks.values()]
    assert algorithms == [["push_one"], ["push_two"]]


def test_the_settings_of_a_method_with_no_environment_are_not_tasks(tmp_path):
    for rate in "12":
        own = {"train.experiment": "@Own()", "Own.rate": rate}
        store(tmp_path / f"own,Own.rate={rate}/seed0", 0, {}, None, own)
    assert list(layout(tmp_path)[0]["unnamed"]["unnamed()"]) == ["own;Own.rate=1", "own;Own.rate=2"]


def test_runs_and_curves_that_others_lack_are_left_out_by_name(tmp_path):
    for name in ("a/seed0", "a/seed1"):
        store(tmp_path / name, int(name[-1]), {})
    store(tmp_path / "b/seed5", 5, {}, dict.fromkeys(["return", "success"], ([0, 30], [0, 1])))
    assert f"lacks {tmp_path}/a/seed1, the curve success in" in layout(tmp_path)[1]


RUN = st.tuples(st.sampled_from("12"), st.sampled_from(["a,b", "A;b", "c"]), st.integers(0, 2))
CURVES = st.dictionaries(
    st.sampled_from(["return", "success"]), st.sets(st.integers(1, 40), min_size=1, max_size=4)
)


@given(st.dictionaries(RUN, CURVES, min_size=1))
def test_any_runs_meet_marl_evals_conditions(runs):
    with tempfile.TemporaryDirectory() as scratch:
        for (boxes, name, seed), points in runs.items():
            axes = {tag: [0, *sorted(x)] for tag, x in ({"return": {9}} | points).items()}
            curves = {tag: (axis, [2 * x for x in axis]) for tag, axis in axes.items()}
            settings = {"BoxPush.boxes": boxes, "Hmat.student": name}
            store(Path(scratch, boxes, name, f"seed{seed}"), seed, {}, curves, settings)
        data, _ = layout(Path(scratch))
    assert sum(len(x) for tasks in data.values() for x in tasks.values()) == len(
        {run[:2] for run in runs}
    )
    for tasks in data.values():
        algorithms = [x for task in tasks.values() for x in task.values()]
        seeds = [x for algorithm in algorithms for x in algorithm.values()]
        steps = [x for seed in seeds for x in seed.values()]
        for level in (tasks.values(), algorithms, seeds, steps):
            assert len({frozenset(x) - {"step_count"} for x in level}) == 1
        for task in tasks.values():
            assert len({name.lower() for name in task if "," not in name}) == len(task)
        assert all(x["return"] == [2 * x["step_count"]] for x in steps if "step_count" in x)
