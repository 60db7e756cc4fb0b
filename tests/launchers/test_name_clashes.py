"""A user's folder or module that is named like one of our top-level packages."""

import sys

import pytest

import tf_teach


def write(path):
    path.parent.mkdir(exist_ok=True)
    path.write_text("")


@pytest.mark.parametrize(
    ("launcher", "file"),
    [
        ("train", "environments/__init__.py"),
        ("train", "environments.py"),
        ("sweep", "environments/__init__.py"),
    ],
)
def test_one_that_hides_ours_is_named(launch, tmp_path, launcher, file):
    write(tmp_path / file)
    result = launch(launcher, "--gin_file=hmat_one_box.gin", cwd=tmp_path)
    assert result.stderr.count("\n") == 1, result.stderr
    assert f"{tmp_path / file.partition('/')[0]} has the name of" in result.stderr
    assert "path/to/file.py:factory" in result.stderr


def test_a_sweep_names_a_launchers_package_before_any_run_fails(tmp_path, monkeypatch):
    write(tmp_path / "launchers/__init__.py")
    monkeypatch.chdir(tmp_path)
    with pytest.raises(tf_teach.UserError, match="Rename yours, for example to 'my_launchers'"):
        tf_teach.sweep("hmat_one_box.gin", root_dir="out")


@pytest.mark.parametrize("file", ["gin_configs/mine.gin", "gin_configs/__init__.py"])
def test_a_folder_of_the_users_gin_files_hides_no_shipped_config(launch, tmp_path, file):
    write(tmp_path / file)
    assert "lala_navigation_10.gin" in launch("train", "--help", cwd=tmp_path).stdout


@pytest.mark.parametrize(
    ("file", "config"),
    [
        ("environments/maze.py", "import environments.maze"),
        ("launchers/maze.py", "import launchers.maze"),
        ("environments.py", "import environments\ntrain.experiment = @Maze()"),
    ],
)
def test_one_beside_a_gin_file_is_named(tmp_path, monkeypatch, file, config):
    monkeypatch.setattr(sys, "path", sys.path[:])
    write(tmp_path / file)
    (tmp_path / "mine.gin").write_text(config)
    with pytest.raises(tf_teach.UserError, match="has the name of tf_teach's own"):
        tf_teach.train(tmp_path / "mine.gin", root_dir=tmp_path / "run")
