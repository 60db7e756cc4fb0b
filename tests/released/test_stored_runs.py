"""Run folders from version 0.1.0 open, resume and extend, with the commands that made them."""

from pathlib import Path

import pytest

import tf_teach
from tests.released.recorded import assert_same_outputs, read
from tests.released.runs import EVALUATION, MANUAL, RUNS


def train(name, folder, *params):
    return tf_teach.train(*RUNS[name].gin_files, gin_params=params, root_dir=Path(name, folder))


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def returns(root):
    """The learning curve by episode. In 0.1.0, a LALA run's was the lowest agent's."""
    curves = read(root, "curves.json")["curves"]
    curve = curves.get("lowest_return", curves["return"])
    return dict(zip(curve["episodes"], curve["values"], strict=True))


@pytest.mark.parametrize("name", ["hmat", "rendezvous", "matd3", "lala"])
def test_evaluate_gives_the_recorded_scores(name, monkeypatch):
    monkeypatch.syspath_prepend(MANUAL)  # Format 1 does not record where a module lay.
    scores, recorded = (
        tf_teach.evaluate(Path(name, "finished"), **EVALUATION),
        read(name, "evaluation.json"),
    )
    assert {key: scores[key] for key in recorded} == pytest.approx(recorded, abs=1e-3)


def test_a_report_gives_each_finished_runs_figures_and_names_the_stopped_ones():
    for name in RUNS:
        summary, report = read(name, "finished/summary.json"), tf_teach.report(name)
        figures = {row.metric: row.iqm.value for row in report.rows if row.group == "finished"}
        lala = name in ("lala", "bottleneck", "frozen")
        assert figures.pop("lowest_return" if lala else "final_return") == summary["final_return"]
        assert "final_return" not in figures
        assert f"{name}/stopped is left out: it has not finished." in report.warnings


@pytest.mark.parametrize("name", ["hmat", "matd3", "lala"])
def test_a_finished_run_is_recognised_by_its_own_config_and_left_as_it_is(name):
    root = Path(name, "finished")
    before = contents(root)
    outcome = tf_teach.train(root / "config.gin", root_dir=root)
    assert before.items() <= contents(root).items()
    assert outcome.summary["wall_seconds"] == read(root, "summary.json")["wall_seconds"]
    assert str(root / "export/team/1") in str(outcome)
    assert ("lowest_return" if name == "lala" else "final_return") in str(outcome)


@pytest.mark.parametrize("name", ["hmat", "hmat_paper", "matd3", "lala", "frozen"])
def test_a_stopped_run_ends_as_the_unbroken_one_did(name, capsys):
    outcome = train(name, "stopped")
    assert "Resuming" in capsys.readouterr().err
    assert returns(outcome.root_dir) == pytest.approx(returns(f"{name}/finished"), abs=1e-3)
    for export in Path(name).glob("finished/export/*"):
        assert_same_outputs(name, outcome.export(export.name))
    assert outcome.summary["episodes"] == read(name, "finished/summary.json")["episodes"]


def test_a_new_seed_is_pooled_with_an_old_one():
    tf_teach.train(*RUNS["own_method"].gin_files, root_dir="own_method/seed1", seed=1)
    assert {row.seeds for row in tf_teach.report("own_method").rows} == {2}


def test_a_stopped_method_of_ones_own_gets_back_its_variables_and_reverbs_items():
    summary = train("own_method", "stopped").summary
    assert summary["replay"] == {"size": 10, "sum_of_sizes": 55}
    assert returns("own_method/stopped") == returns("own_method/finished")


@pytest.mark.parametrize(
    ("name", "budget", "more_episodes"),
    [
        ("rendezvous", "Hmat.teaching_sessions = 3", 18),
        ("matd3_reverb", "Matd3Training.episodes = 32", 8),
        ("bottleneck", "Lala.episodes = 32", 8),
    ],
)
def test_a_finished_run_extends_and_keeps_its_first_results(name, budget, more_episodes):
    root = Path(name, "finished")
    summary, curve, exports = read(root, "summary.json"), returns(root), contents(root / "export")
    outcome = train(name, "finished", budget)
    assert outcome.summary["episodes"] == summary["episodes"] + more_episodes
    assert read(root, "summary-1.json") == summary
    assert exports.items() < contents(root / "export").items()
    assert outcome.export("team") == root / "export/team/2"
    if name != "rendezvous":  # HMAT evaluates its teacher anew.
        assert curve.items() < returns(root).items()
