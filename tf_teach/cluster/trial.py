"""One run of a sweep, in a process of its own on whichever machine calls it."""

from __future__ import annotations

import contextlib
import ctypes
import dataclasses
import functools
import os
import signal
import subprocess
import sys
from pathlib import Path

from tf_teach.config import files as config_files
from tf_teach.errors import RunFolderError
from tf_teach.runs import folder, record
from tf_teach.runs.atomic import write_text
from tf_teach.runs.dependencies import files

_RECEIPT = "sweep.sha256"
# Small networks gain little from a second thread, so each core gets a run of its own.
_ONE_THREAD = dict.fromkeys(
    ("TF_NUM_INTRAOP_THREADS", "TF_NUM_INTEROP_THREADS", "OMP_NUM_THREADS"), "1"
)
_PR_SET_PDEATHSIG = 1
_HANDOVER_SECONDS = 60


@dataclasses.dataclass(frozen=True)
class Trial:
    """The arguments of one `launchers.train`."""

    gin_files: tuple[Path, ...]
    gin_params: tuple[str, ...]
    seed: int
    root_dir: Path

    @property
    def log(self) -> Path:
        return self.root_dir.with_suffix(".log")

    def digest(self, working_folder: Path) -> str:
        """Changes with any text that configures the run, and with where its modules are found."""
        pieces = [piece for path in self.gin_files for piece in config_files.read(path)]
        places = [working_folder, os.environ.get("PYTHONPATH")]
        return files.digest_of(pieces, self.gin_params, self.seed, places)

    def finished(self) -> bool:
        """Whether that is certain without starting the run, which checks everything."""
        try:
            receipt = (self.root_dir / _RECEIPT).read_text()
            done = (self.root_dir / "summary.json").exists() and record.files_unchanged(
                self.root_dir
            )
        except (OSError, RunFolderError):
            return False
        return done and receipt == self.digest(Path.cwd())

    def run(self, token: Path, working_folder: Path) -> bool:
        """Trains for as long as the sweep keeps the file `token`, and this process lives.

        Returns False if the run turned out to have finished already.
        """
        if not token.exists():
            raise RuntimeError(f"The sweep has stopped, or this machine can't see {token.parent}.")
        folder.wait_until_free(self.root_dir, _HANDOVER_SECONDS)  # A lost worker's run is stopping.
        summary = self.root_dir / "summary.json"
        before = files.digest(summary)
        digest, process = self.digest(working_folder), self._start(working_folder)
        while process.returncode is None and token.exists():
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(0.5)
        process.terminate()
        if status := process.wait():
            last = self.log.read_text(errors="replace").strip().rpartition("\n")[2]
            raise RuntimeError(f"{last} (exit status {status}; see {self.log})")
        write_text(self.root_dir / _RECEIPT, digest)
        return files.digest(summary) != before

    def _start(self, working_folder: Path) -> subprocess.Popen:
        command = [sys.executable, "-m", "launchers.train", f"--seed={self.seed}"]
        command += [f"--root_dir={self.root_dir}", *(f"--gin_file={x}" for x in self.gin_files)]
        command += [f"--gin_param={binding}" for binding in self.gin_params]
        end_with_parent = functools.partial(
            ctypes.CDLL(None).prctl, _PR_SET_PDEATHSIG, int(signal.SIGTERM)
        )
        self.log.parent.mkdir(parents=True, exist_ok=True)
        with self.log.open("a") as log:
            return subprocess.Popen(
                command,
                stdout=log,
                stderr=log,
                cwd=working_folder,
                env=_ONE_THREAD | dict(os.environ),
                preexec_fn=end_with_parent,
            )
