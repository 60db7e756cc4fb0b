import os
import subprocess
import sys
from pathlib import Path

import gin
import hypothesis
import pytest

from tests.processes import Background
from tf_teach.stack import HAS_REVERB
from tf_teach.terminal import quiet

quiet.import_libraries()


def pytest_configure():
    import tensorflow as tf

    from tf_teach.compute import devices

    # Tests of replicas need a second device, which must exist before TensorFlow first runs.
    (cpu,) = tf.config.list_physical_devices("CPU")
    tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
    devices.prepare()


def pytest_runtest_setup(item):
    if item.get_closest_marker("reverb") and not HAS_REVERB:
        pytest.skip("Needs Reverb: ./run --python 3.11 pytest -m reverb")


hypothesis.settings.register_profile(
    "seeded", derandomize=True, max_examples=25, deadline=None, database=None
)
hypothesis.settings.load_profile("seeded")

ROOT = Path(__file__).parent.parent


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    os.environ["TF_TEACH_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(autouse=True)
def _no_bindings():
    gin.clear_config()
    yield
    gin.clear_config()


@pytest.fixture(scope="session")
def launch():
    """Runs `python -m launchers.<name>` to its end."""

    def run(name, *arguments, cwd=None):
        command = [sys.executable, "-m", f"launchers.{name}", *map(str, arguments)]
        return subprocess.run(command, cwd=cwd, capture_output=True, text=True, timeout=240)

    return run


@pytest.fixture
def background(tmp_path):
    """Starts `python -m <module>` in this test's folder, and kills it when the test ends."""
    started = []

    def start(module, *arguments):
        started.append(Background(tmp_path / f"{len(started)}.log", module, *arguments))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.wait()


@pytest.fixture
def open_run(tmp_path):
    """Opens a `Run` with in-process replay in this test's folder."""
    from tf_teach.replay.in_process import InProcessReplay
    from tf_teach.runs.run import Run

    def run(tables=None, name="run", seed=0, replay=None, **options):
        (tmp_path / name).mkdir(exist_ok=True)
        replay = replay or InProcessReplay()
        return Run(
            tmp_path / name, seed, replay, tables or {}, cache_dir=tmp_path / "cache", **options
        )

    return run
