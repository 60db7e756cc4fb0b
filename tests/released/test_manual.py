"""Programs that follow the manual of version 0.1.0 keep running, and reuse its runs."""

import runpy
import sys
from pathlib import Path

import numpy as np
import pytest

import tf_teach
from tests.released.recorded import assert_same_outputs, outputs
from tests.released.runs import MANUAL, OVERLAYS, SWEEP


def test_the_notebook_and_the_serving_clients(monkeypatch, capsys):
    """Its run takes an agent and an advisor from the archive. So does its sweep, both runs."""
    train, sweep, sweeps = tf_teach.train, tf_teach.sweep, []
    overlays = [MANUAL / "subgoals.gin", MANUAL / "own_teaching.gin", OVERLAYS / "reuse.gin"]

    def small_sweep(config, **options):
        sweeps.append(sweep([config, *SWEEP], seeds=[0], workers=1, **options))

    monkeypatch.setattr(tf_teach, "train", lambda x, **options: train(x, *overlays, **options))
    monkeypatch.setattr(tf_teach, "sweep", small_sweep)
    taught = runpy.run_path(MANUAL / "notebook.py")["taught"]
    assert "'episodes': 200" in capsys.readouterr().out
    assert taught.summary["exported"]["advice"] > taught.summary["no_advice"]["advice"] == 0
    given, recorded = outputs("hmat", taught.export("team"))["serving_default", "state"]
    np.testing.assert_allclose(given[:, 1:3], recorded[:, 1:3], atol=1e-5)  # The veteran's goals.
    assert (len(sweeps[0].skipped), len(sweeps[0].failed)) == (2, 0)
    assert "imitation=100.0" in Path("report/report.csv").read_text()
    assert Path("team.gif").exists()

    taught.root_dir.rename("runs/hmat_one_box-seed0")
    assert runpy.run_path(MANUAL / "serving.py")["outputs"]["action"].shape == (1, 2, 2)
    monkeypatch.setattr(sys, "argv", ["", "runs/hmat_one_box-seed0/export/team/1"])
    assert runpy.run_path(MANUAL / "team_client.py")["state"][0, 0] == 3


def test_the_example_environment_and_rule_beside_an_advisor_of_ones_own():
    files = [MANUAL / "rendezvous.gin", MANUAL / "own_rule.gin", MANUAL / "own_teaching.gin"]
    params = [
        "Hmat.controls = {'once': @AdviseOnce()}",
        "Hmat.evaluation_sessions = 2",
        "AdviseWhenBetter.margin = -100.0",
        "expert/Pretraining.episodes = 64",
        "Schedule.random_episodes = 32",
        "Session.cycles = 4",
        "Session.random_cycles = 1",
        "Session.report_starts = 4",
    ]
    summary = tf_teach.train(*files, gin_params=params).summary
    # Three episodes a cycle, of up to 12 steps.
    assert summary["advice"] > 3 * 12 >= summary["once"]["advice"] > 2 * 12


def test_the_smallest_config_with_a_frozen_agent_from_an_earlier_run():
    params = [
        "Matd3Training.teammates = [@veteran/Teammate(), @Teammate(), @Teammate()]",
        "veteran/Teammate.knows = @FromRun()",
        "veteran/Teammate.learns = False",
        "FromRun.root_dir = 'matd3/finished'",
    ]
    files = [MANUAL / "smallest.gin", OVERLAYS / "matd3.gin"]
    team = tf_teach.train(*files, gin_params=params).export("team")
    given, recorded = outputs("matd3", team)["serving_default", "action"]
    np.testing.assert_allclose(given[:, 0], recorded[:, 0], atol=1e-5)
    assert given[:, 1] != pytest.approx(recorded[:, 1], abs=0.01)


def test_the_batched_environment_learns():
    params = ["Matd3Training.episodes = 1920"]
    summary = tf_teach.train(MANUAL / "drift.gin", gin_params=params).summary
    assert summary["final_return"] > -2 > -4 > summary["random_policy"]["final_return"]


def test_a_conflict_rule_with_an_earlier_runs_q_network_and_advisor():
    params = [
        "QTeam.start_from = 'lala/finished'",
        "QTeam.learning_rate = 1e-12",
        "Advising.exported = 'lala/finished/export/advisor/1'",
        "Advising.adversarial_weight = 0.0",
        "Advising.boost_weight = 0.0",
        "EquivariantQNetwork.rounds = 2",
        "EquivariantDualGcn.rounds = 1",
    ]
    files = ["lala_navigation_7.gin", OVERLAYS / "tiny_lala.gin", MANUAL / "channels.gin"]
    outcome = tf_teach.train(*files, gin_params=params)
    assert_same_outputs("lala", outcome.export("team"))
    # The advisor's weights are the archive's, so only the rule can change its advice.
    given, recorded = outputs("lala", outcome.export("advisor"))["serving_default", "advice"]
    assert given != pytest.approx(recorded, abs=0.01)
