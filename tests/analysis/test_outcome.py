import tf_teach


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
