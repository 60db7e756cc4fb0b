"""Finding a factory, and what its module may do as it loads."""

import sys
import traceback
from pathlib import Path

import pytest
from absl import flags

from environments.python_factory import Factory
from environments.spaces import BadEnvironmentError


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield
    for name, module in list(sys.modules.items()):
        if str(getattr(module, "__dict__", {}).get("__file__")).startswith(str(tmp_path)):
            del sys.modules[name]


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text, newline="")


@pytest.mark.parametrize("path", ["environments/maze.py", "a b/my-maze.v2.py", "tasks/random.py"])
def test_a_file_is_loaded_once_whatever_its_name_and_imports_its_neighbours(path):
    write(Path(path).with_name("rules.py"), "SIZE = 5")
    write(path, "\ufeffimport rules\r\ndef make(more): return rules.SIZE + more\r\n")
    factory = Factory.find(f"{path}:make", {"more": 1})
    assert factory.make() == 6
    assert sys.modules[factory.function.__module__].__file__ == str(Path(path).resolve())
    assert Factory.find(f"{Path(path).resolve()}:make", None).function is factory.function
    assert hasattr(sys.modules["random"], "gauss")


def test_two_files_of_one_name_are_not_confused():
    for number in (1, 2):
        write(f"v{number}/maze.py", f"def make(): return {number}")
    assert [Factory.find(f"v{number}/maze.py:make", None).make() for number in (1, 2)] == [1, 2]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("absent.py:make", "no file .*absent.py"),
        ("maze.py:absent", "no attribute 'absent'"),
        ("maze.py", "add the function's name"),
        ("absent:make", "No module named 'absent'"),
        ("environments.maze:make", "tf_teach's own package.*'environments/maze.py:make'"),
        ("maze.py:SIZE", "must be a function or class"),
    ],
)
def test_a_wrong_name_says_what_is_wrong(name, message):
    write("maze.py", "SIZE = 5")
    with pytest.raises(ValueError, match=message):
        Factory.find(name, None)


@pytest.mark.parametrize("line", ["import absent", "None.size", "int('x')"])
def test_a_module_that_fails_as_it_loads_shows_its_line(line):
    write("maze.py", f"\n{line}")
    with pytest.raises((ImportError, AttributeError, ValueError)) as raised:
        Factory.find("maze.py:make", None)
    frame = traceback.extract_tb(raised.tb)[-1]
    assert (Path(frame.filename).name, frame.lineno) == ("maze.py", 2)


PARSER = "import argparse\nparser = argparse.ArgumentParser()\n"


def test_argparse_reads_its_own_flags_among_another_programs(monkeypatch):
    monkeypatch.setattr(sys, "argv", ["train", "--gin_file=a.gin", "--size", "7"])
    own = "parser.add_argument('--size', type=int)\nsize = parser.parse_args().size\n"
    write("maze.py", f"{PARSER}{own}def make(): return size")
    assert Factory.find("maze.py:make", None).make() == 7


def test_a_module_that_exits_is_named(monkeypatch):
    monkeypatch.setattr(sys, "argv", ["train"])
    write("maze.py", f"{PARSER}parser.add_argument('--size', required=True)\nparser.parse_args()")
    with pytest.raises(BadEnvironmentError, match=r"exited with 2 at .*maze.py, line 4"):
        Factory.find("maze.py:make", None)


def test_absl_flags_can_be_read_where_no_app_has_parsed_them(monkeypatch):
    monkeypatch.setattr(flags, "FLAGS", flags.FlagValues())
    monkeypatch.setattr(sys, "argv", ["notebook", "-f", "kernel.json", "--size=7"])
    size = flags.DEFINE_integer("size", 4, "", flag_values=flags.FLAGS)
    assert Factory.find(lambda: size.value, None).make() == 7
