import json
import signal

import numpy as np
import psutil
import pytest

import tf_teach
from tests.processes import until
from tf_teach.cluster import sweeps

METHOD = """
import os, signal
import gin
from tf_teach.runs.experiment import Experiment

@gin.configurable
class Echo(Experiment):
    def __init__(self, score=0):
        if score == "crash":
            os.kill(os.getpid(), signal.SIGKILL)
        self._score = score

    def tables(self):
        return {"unused": 1}

    def run(self, run):
        run.log("curve/return", 1, self._score)
        return {"final_return": self._score + run.seed}
"""

WAITING = """
import os, pathlib, time
import gin
from tf_teach.runs.experiment import Experiment

@gin.configurable
class Waiting(Experiment):
    def tables(self):
        return {"unused": 1}

    def run(self, run):
        first = None
        for step in run.steps("waiting", 10**6):
            first = step if first is None else first
            if first:
                break
            pathlib.Path(f"began-{os.getpid()}").touch()
            time.sleep(0.05)
        return {"resumed_at": first}
"""


@pytest.fixture
def waiting(tmp_path):
    """Flags for one run that ends only once it has been stopped and resumed."""
    (tmp_path / "waiting_method.py").write_text(WAITING)
    (tmp_path / "wait.gin").write_text("import waiting_method\ntrain.experiment = @Waiting()")
    return ["--gin_file=wait.gin+reproducible.gin", "--seeds=0", "--root_dir=out"]


def training_process(folder):
    (marker,) = until(lambda: list(folder.glob("began-*")))
    return psutil.Process(int(marker.name.removeprefix("began-")))


def test_a_stopped_sweep_checkpoints_its_runs_and_leaves_no_process(background, waiting, tmp_path):
    sweep = background("launchers.sweep", *waiting)
    run = training_process(tmp_path)
    sweep.send_signal(signal.SIGTERM)
    sweep.ends(130)
    assert not run.is_running()
    assert list(tmp_path.glob("out/*/seed0/checkpoints/000001"))


def test_a_lost_dask_workers_run_resumes_on_another(background, waiting, tmp_path):
    local = ["--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"]
    scheduler = background("distributed.cli.dask_scheduler", "--port=0", *local)
    address = scheduler.says(r"Scheduler at: +(tcp://127\.0\.0\.1:\d+)")[1]
    alone = ["--nthreads=1", "--no-nanny", f"--local-directory={tmp_path / 'dask'}"]
    workers = [background("distributed.cli.dask_worker", address, *local, *alone) for _ in "ab"]
    sweep = background("launchers.sweep", *waiting, f"--scheduler={address}")
    run = training_process(tmp_path)
    for process in (scheduler, *workers):
        sockets = psutil.Process(process.pid).net_connections()
        assert {x.laddr.ip for x in sockets if x.status == "LISTEN"} <= {"127.0.0.1"}
    (lost,) = (worker for worker in workers if worker.pid == run.ppid())
    lost.kill()
    assert "1 finished" in sweep.ends()
    (summary,) = tmp_path.glob("out/*/seed0/summary.json")
    assert json.loads(summary.read_text())["resumed_at"] > 0


def test_a_lost_dask_scheduler_is_named(background, waiting, tmp_path):
    local = ["--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"]
    scheduler = background("distributed.cli.dask_scheduler", "--port=0", *local)
    address = scheduler.says(r"Scheduler at: +(tcp://127\.0\.0\.1:\d+)")[1]
    sweep = background("launchers.sweep", *waiting, f"--scheduler={address}")
    sweep.says("sweep +0%")
    scheduler.kill()
    output = sweep.ends(1)
    assert f"Error: The Dask scheduler at {address} was lost" in output
    assert "Traceback" not in output


def test_a_sweep_outlives_a_crash_skips_what_finished_and_feeds_a_report(launch, tmp_path):
    (tmp_path / "echo_method.py").write_text(METHOD)
    (tmp_path / "echo.gin").write_text("import echo_method\ntrain.experiment = @Echo()")
    flags = ["--gin_file=echo.gin+reproducible.gin", "--seeds=2", "--root_dir=out"]
    result = launch("sweep", *flags, "--vary=Echo.score=['crash', 5]", cwd=tmp_path)
    assert result.returncode == 1
    assert "1 finished, 0 skipped as already finished, 1 failed." in result.stdout
    assert "Echo.score=crash/seed2" in result.stdout
    summary = tmp_path / "out/echo+reproducible,Echo.score=5/seed2/summary.json"
    assert json.loads(summary.read_text())["final_return"] == 7

    def again():
        config = [tmp_path / "echo.gin", "reproducible.gin"]
        return tf_teach.sweep(
            config, vary={"Echo.score": [5]}, seeds=[2], root_dir=tmp_path / "out"
        )

    assert again() == sweeps.SweepOutcome([], [summary.parent], {})
    shown = launch("report", "out", cwd=tmp_path).stdout
    assert "| final_return | echo+reproducible,Echo.score=5 | 1 | 7 |" in shown

    with (tmp_path / "echo.gin").open("a") as config:
        config.write("\nReverbReplay.deadline = 1")
    assert "Did you mean 'deadline_seconds'?" in again().failed[summary.parent]
    assert summary.exists()


@pytest.mark.both_stacks
def test_numpys_numbers_are_written_as_gin_reads_them(tmp_path):
    vary = {"B.c": np.linspace(0, 0.5, 2), "B.d": [(np.int64(8), np.True_)]}
    trials = sweeps.plan([["smoke.gin"]], vary, [0], [], tmp_path)
    assert trials[1].gin_params == ("B.c=0.5", "B.d=(8, True)")


def test_values_stay_out_of_paths_and_never_share_a_folder(tmp_path):
    vary = {"a/B.c": ["../../x", "@Rule()", (1, 2)]}
    trials = sweeps.plan([["smoke.gin"]], vary, [0, 1], [], tmp_path)
    assert len(trials) == 6
    assert all(trial.root_dir.resolve().parent.parent == tmp_path for trial in trials)
    assert [trial.gin_params for trial in trials[:2]] == [("a/B.c='../../x'",), ("a/B.c=@Rule()",)]
    with pytest.raises(tf_teach.UserError, match="would share"):
        sweeps.plan([["smoke.gin"]], {"B.c": ["x/y", "x_y"]}, [0], [], tmp_path)
