import json

import pytest

from tf_teach.errors import RunFolderError
from tf_teach.runs import record


def test_format_1_settings_gain_new_parameters_in_each_scope_and_lose_module_names(tmp_path):
    stored = {
        "worker/Schedule.final_rate": "0.1",
        "tf_teach.train.experiment": "@a/mine.Method()",
        "Method.parts": "[@x.y.Part(), 'me@example.org']",
        "PettingZoo.global_state": "True",
    }
    (tmp_path / "settings.json").write_text(json.dumps({"format_version": 1, "settings": stored}))
    settings = record.settings(tmp_path)
    assert settings["worker/Schedule.unroll_steps"] == "None"
    assert settings["PettingZoo.global_state"] == "True"
    assert settings["train.experiment"] == "@a/Method()"
    assert settings["Method.parts"] == "[@Part(), 'me@example.org']"
    assert not any(key.startswith(("Schedule.", "Lala.")) for key in settings)
    assert record.fingerprint(tmp_path) == {}


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("content", [{}, {"settings": None}, {"settings": [1]}])
def test_damaged_settings_are_named(tmp_path, version, content):
    (tmp_path / "settings.json").write_text(json.dumps({"format_version": version, **content}))
    with pytest.raises(RunFolderError, match=r"settings\.json is damaged"):
        record.settings(tmp_path)


def test_fingerprints_conflict_only_in_parts_that_both_know():
    first = {"same": "a", "edited": "b", "state": None, "other state": "c", "unseen": "d"}
    second = {"same": "a", "edited": "x", "state": "y", "other state": None}
    assert record.conflicts(first, second) == record.conflicts(second, first) == ["edited"]
