import codecs
import re

import gin
import pytest

from tf_teach.config import files as config_files
from tf_teach.config import loading
from tf_teach.errors import ConfigError
from tf_teach.runs import training

OVERLAYS = [name for name, about in config_files.shipped().items() if about.startswith("Overlay")]
CONFIGS = sorted(config_files.shipped().keys() - OVERLAYS)


def settings(files, bindings=()):
    job = training.build(files, bindings, seed=None)
    job.experiment.close()
    return job.identity.text, job.identity.settings


@pytest.mark.parametrize("name", CONFIGS)
def test_each_shipped_config_builds_and_its_operative_config_repeats_it(name, tmp_path):
    task = ["Teach.environment = @Navigation()", "Teach.steps = 1000"] * (name == "teach.gin")
    text, first = settings([name, "smoke.gin"], ["train.seed = 7", *task])
    (tmp_path / "config.gin").write_text(text)
    assert settings([tmp_path / "config.gin"])[1] == first
    assert first["train.seed"] == "7"
    assert not any("Td3Agent" in key for key in first)


@pytest.mark.parametrize("name", OVERLAYS)
def test_each_overlay_changes_the_config_it_is_for(name):
    base = "lala_navigation_7_paper.gin" if name.startswith("lala") else "hmat_one_box_paper.gin"
    loading.load([base])
    before = gin.config_str()
    loading.load([base, name])
    assert gin.config_str() != before


def test_files_as_windows_saves_them_in_awkward_folders_include_their_neighbours(
    tmp_path, monkeypatch
):
    folder = tmp_path / "mes expériences"
    folder.mkdir()
    (tmp_path / "près de moi.gin").write_text("train.seed = 1")
    monkeypatch.chdir(tmp_path)
    for name, text in {
        "été.gin": '# Thé\r\ninclude "près de moi.gin"  # près\r\ntrain.checkpoint_seconds = 5\r\n',
        "près de moi.gin": "include 'reproducible.gin'\r\ntrain.seed = 2\r\n",
    }.items():
        (folder / name).write_bytes(codecs.BOM_UTF8 + text.encode())
    loading.load([folder / "été.gin"])
    assert gin.query_parameter("train.seed") == 2
    assert gin.query_parameter("train.checkpoint_seconds") == 5


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("include 'hmat_one_bx.gin'", "No gin file 'hmat_one_bx.gin'.*mean 'hmat_one_box.gin'"),
        ("include 'mine.gin'", "includes itself"),
        ("\nSesion.cycles = 3", "mine.gin, line 3: .*'Sesion'.* Did you mean 'Session'"),
        ("Session.cycels = 3", "Did you mean 'cycles'"),
        ("Hmat.advisor = @AlwaysAdvice()", "Did you mean 'AlwaysAdvise'"),
        ("Session.cycles = %CYCLES", "CYCLES"),
        ("Session.cycles = ", "mine.gin, line 2"),
        ("Session.cycles = (3", "mine.gin"),
        ("import no_such_module", "no_such_module"),
        ("Session.cycles = 0", "Session.cycles must be a whole number, 1 or more, not 0"),
        ("student/Td3.gamma = 'high'", "Td3.gamma must be a number from 0 to 1, not 'high'"),
        ("Hmat.advisor = @NoAdvice", "Hmat.advisor must be .*Advisor, written @Name()"),
        ("BoxPush.boxes = 3", "BoxPush.boxes must be 1 or 2"),
        ("Hmat.teammates = [@Teammate()]", "one for each of"),
        ("veteran/Teammate.knows = None", "needs an agent that teaches"),
        ("student/Td3.actor_hidden = (8,)", "agent_0 starts from networks with other sizes"),
        ("Hmat.reward = @PairedGain()", "needs Session.evaluation_episodes"),
        ("veteran/Teammate.knows = @FromRun()\nFromRun.root_dir = 'x'", "not a finished run"),
        ("Hmat.advisor = @ExportedAdvisor()\nExportedAdvisor.path = 'x'", "not a SavedModel"),
        ("Hmat.advisor = @ExportedAdvisor()", "ExportedAdvisor.*path"),
        ("train.experiment = None", "No gin file sets train.experiment"),
    ],
)
def test_a_mistake_gives_one_line_that_names_it(text, message, tmp_path):
    (tmp_path / "mine.gin").write_text(f"include 'hmat_one_box.gin'\n{text}\n")
    with pytest.raises(ConfigError) as error:
        training.build([tmp_path / "mine.gin"], [], seed=None)
    assert re.search(message, str(error.value)), error.value
    assert "\n" not in str(error.value)
