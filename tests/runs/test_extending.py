"""Nothing that a run folder holds is lost, whatever budgets it is given."""

import json
import shutil

import pytest

import tf_teach
from tf_teach.errors import RunFolderError
from tf_teach.runs import atomic, lifecycle


def exports(project, name="run"):
    return sorted(path.name for path in project.folder.glob(f"runs/{name}/export/team/*"))


def test_after_a_mistyped_extension_the_report_and_both_commands_work(project):
    first = project.train()
    project.interrupt(6, "Adding.episodes = 8000")
    rows = tf_teach.report(project.folder / "runs/run").rows
    assert [row.iqm.value for row in rows if row.metric == "final_return"] == [1]
    assert "Adding.episodes = 4\n" in (project.folder / "runs/run/config.gin").read_text()
    shutil.copytree(project.folder / "runs/run", project.folder / "runs/copy")
    assert project.train() == first
    for name in ("run", "copy"):
        assert project.train("Adding.episodes = 8", name=name)["final_return"] == 1.5
    assert exports(project) == ["1", "2"]
    assert json.loads((project.folder / "runs/run/summary-1.json").read_text()) == first
    with pytest.raises(RunFolderError, match="episodes was 8 and is now 4"):
        project.train()


def test_a_stopped_extension_keeps_its_progress_when_the_first_command_is_repeated(project):
    project.train()
    project.interrupt(5, "Adding.episodes = 8")
    project.train()
    project.write("runs/stop-at-5", "")  # That step is done, so this is never reached.
    assert project.train("Adding.episodes = 8")["final_return"] == 1.5


def test_a_stopped_run_ends_as_an_unbroken_one_after_a_mistyped_budget(project):
    project.interrupt(1)
    project.interrupt(7, "Adding.episodes = 8000")
    assert project.train()["final_return"] == 1


def test_a_macro_can_extend_a_run(project):
    project.configure("Adding.episodes = %LENGTH")
    project.train("LENGTH = 4")
    assert project.train("LENGTH = 8")["final_return"] == 1.5


@pytest.mark.parametrize("deleted", ["summary-1.json", "summary.json"])
def test_deleting_a_summary_loses_no_export(project, deleted):
    project.train()
    project.train("Adding.episodes = 8")
    (project.folder / "runs/run" / deleted).unlink()
    project.train("Adding.episodes = 16")
    assert exports(project) == ["1", "2", "3"]


def test_an_extension_that_dies_at_any_write_is_completed_by_the_same_command(project, monkeypatch):
    def copying(target):
        """Keeps the folder as a kill just before this write would leave it."""
        if "run" in target.parts:
            copies.append(f"copy-{len(copies)}")
            shutil.copytree(project.folder / "runs/run", project.folder / "runs" / copies[-1])
        return atomically(target)

    first, copies, atomically = project.train(), [], atomic.atomically
    for module in (atomic, lifecycle):
        monkeypatch.setattr(module, "atomically", copying)
    project.train("Adding.episodes = 8")
    assert len(copies) >= 6
    for name in copies:
        assert project.train("Adding.episodes = 8", name=name)["final_return"] == 1.5
        assert exports(project, name) == ["1", "2"]
        assert json.loads((project.folder / "runs" / name / "summary-1.json").read_text()) == first


def test_a_run_that_failed_before_its_first_checkpoint_gives_way_to_any_config(project):
    with pytest.raises(TypeError, match="not callable"):
        project.train("Adding.reward = 'wrong'", "Adding.episodes = 9")
    assert project.train()["final_return"] == 1
