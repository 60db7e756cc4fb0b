import logging
import os
import subprocess
import sys

import pytest

from tf_teach.compute import devices
from tf_teach.errors import ConfigError
from tf_teach.replay.reverb_replay import ReverbReplay
from tf_teach.terminal import caller, quiet


@pytest.mark.reverb
def test_only_reverbs_lines_go_to_the_log(tmp_path, capfd):
    with quiet.native_logs_to(tmp_path / "libraries.log"):
        replay = ReverbReplay()
        replay.open({}, seed=0)
        replay.close()
        subprocess.run([sys.executable, "-S", "-c", "import os; os.write(2, b'A child.')"])
    assert capfd.readouterr().err == "A child."
    assert "Started replay server" in (tmp_path / "libraries.log").read_text()
    replay.open({}, seed=0)
    replay.close()
    assert "Started replay server" in capfd.readouterr().err


def test_other_lines_outlast_a_dropped_notice(capfd):
    with quiet.dropping_lines(rb"notice"):
        os.write(2, b"notice: one\nthe caller's\n")
    assert capfd.readouterr().err == "the caller's\n"


def test_logging_that_a_library_configured_is_left_to_the_caller(monkeypatch):
    monkeypatch.setattr(logging.root, "handlers", [])
    own = logging.NullHandler()
    with caller.borrowed_process():
        logging.info("As gin does.")
        logging.root.addHandler(own)
    assert logging.root.handlers == [own]


@pytest.mark.both_stacks
def test_an_unknown_xla_flag_is_named(monkeypatch):
    monkeypatch.setenv("XLA_FLAGS", "--xla_no_such_flag")
    with pytest.raises(ConfigError, match=r"Unknown flags? in XLA_FLAGS: --xla_no_such_flag"):
        devices.prepare.__wrapped__()
