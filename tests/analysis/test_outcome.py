import pytest

import tf_teach
from tests.analysis.stored_runs import figures, store


def test_the_table_has_a_row_for_each_control_and_a_line_for_the_steps(tmp_path):
    summary = {
        "seed": 0,
        "wall_seconds": 3.2,
        "versions": {"tf-teach": "1"},
        "final_return": -9.27311,
        "team_return": -1854.6,
        "episodes_to_target": None,
        "oracle": {"final_return": -9.0, "team_return": None},
        "episodes": 600,
        "steps": {"learning": 30000, "evaluation": 500, "pretraining": None},
    }
    assert str(tf_teach.Outcome(tmp_path, summary)).splitlines()[:7] == [
        "Finished in 3 s.",
        "",
        "          final_return  team_return  episodes_to_target",
        "this run        -9.273       -1,855               never",
        "oracle              -9",
        "",
        "steps    30,000 learning, 500 evaluation",
    ]


@pytest.mark.parametrize("better", [True, False])
def test_it_shows_the_random_policy_and_says_if_the_team_is_no_better(tmp_path, better):
    summary = {
        "wall_seconds": 1,
        "final_return": 0.5,
        "random_policy": {"final_return": 0.25},
        "better_than_random": better,
        "best_at": {"episodes": 64, "steps": 3200},
    }
    lines = str(tf_teach.Outcome(tmp_path, summary)).splitlines()
    assert lines[2:6] == [
        "               final_return",
        "this run                0.5",
        "random_policy          0.25",
        "",
    ]
    assert ("no better than one that acts at random" in lines[6]) != better
    assert "best     after 64 episodes and 3,200 steps" in lines
    report = tf_teach.report(store(tmp_path / "a", 0, summary))
    assert figures(report) == {
        ("a", "final_return"): (1, 0.5),
        ("a: random_policy", "final_return"): (1, 0.25),
    }
