"""Clean processes that step copies of an environment.

This process may be running TensorFlow's threads, so it never forks. It starts one new interpreter,
the fork server, which imports neither TensorFlow nor the user's code and forks each worker in
milliseconds. `multiprocessing` is no use here: its workers run the user's main script again.

The server leads a process group of its own, out of reach of the terminal's Ctrl-C, so a run can
finish its step and checkpoint. When this process ends, in any way, the server sees its socket close
and kills that group: hung workers, and any simulators they started, included.
"""

from __future__ import annotations

import contextlib
import os
import signal
import socket
import subprocess
import sys
import threading
import traceback
import weakref
from multiprocessing.connection import Connection
from typing import Any

import psutil

from environments.python_batch import PythonBatch, Settings
from environments.python_transfer import Parcel
from environments.python_trial import first_trace
from environments.spaces import BadEnvironmentError

_SECONDS_TO_CLOSE = 2
_SERVE = (
    f"import sys; sys.path[:] = sys.argv[2:]; import {__name__} as x; x.serve(int(sys.argv[1]))"
)


class NoWorkersError(Exception):
    """The environment can't be played in other processes."""


class Worker:
    """This process's end of one worker. `ask` does not wait, so that many can work at once."""

    def __init__(self, pipe: Connection) -> None:
        self._pipe, self._owed = pipe, 0

    def ask(self, *request: Any) -> None:
        with contextlib.suppress(OSError):  # `answer` reports it.
            self._pipe.send(request)
        self._owed += 1

    def answer(self) -> Any:
        """The answer to the last request. Those that an error left unread are dropped."""
        try:
            while self._owed:
                answer = self._pipe.recv()
                self._owed -= 1
        except (EOFError, OSError):
            raise BadEnvironmentError(
                "The environment crashed or ended a process that was stepping it."
            ) from None
        if isinstance(answer, Exception):
            raise answer
        return answer

    def close(self) -> None:
        self._pipe.close()


class Workers:
    """Starts workers for one environment. Nothing runs until the first is asked for."""

    def __init__(
        self, parcels: list[Parcel | Exception], settings: Settings, trace: str | None
    ) -> None:
        """`trace` is that of the trial, which a worker must be able to repeat."""
        self._parcels, self._settings, self._trace = parcels, settings, trace
        self._surroundings: dict[str, Any] = {"env": dict(os.environ), "cwd": os.getcwd()}  # noqa: PTH109
        self._path = list(map(str, sys.path))
        self._server: socket.socket | None = None
        self._checked: tuple[Parcel, int] | str | None = None
        self._starting, self._forking = threading.Lock(), threading.Lock()
        self._cleanup = contextlib.ExitStack()
        self._stop = weakref.finalize(self, self._cleanup.close)

    def start(self, count: int) -> list[Worker]:
        """Waits until they are ready to `play`, or raises `NoWorkersError`."""
        with self._starting:
            self._checked = self._checked or self._check()
        if isinstance(self._checked, str):
            raise NoWorkersError(self._checked)
        parcel, size = self._checked
        if count * size > psutil.virtual_memory().available / 2:
            raise NoWorkersError(f"memory is too short for {count} more of {size >> 20} MB each")
        with contextlib.ExitStack() as stack:
            workers = [stack.enter_context(contextlib.closing(self._fork())) for _ in range(count)]
            for worker in workers:
                worker.ask("open", parcel, self._settings)
            try:
                for worker in workers:
                    worker.answer()
            except (BadEnvironmentError, RuntimeError) as error:
                raise NoWorkersError(str(error)) from None
            stack.pop_all()
        return workers

    @property
    def closed(self) -> bool:
        return not self._stop.alive

    def close(self) -> None:
        with self._forking:
            self._stop()

    def _check(self) -> tuple[Parcel, int] | str:
        """The first parcel that plays there as it does here, and a worker's bytes; or why none."""
        for parcel in self._parcels:
            if isinstance(parcel, Exception):
                reason = f"its factory can't be sent to another ({parcel}). Define it in a module"
                continue
            with contextlib.closing(self._fork()) as worker:
                worker.ask("try", parcel, self._settings)
                try:
                    trace, size = worker.answer()
                except (BadEnvironmentError, RuntimeError) as error:
                    reason = str(error)
                    continue
            if self._trace in (trace, None):
                return parcel, size
            reason = "it plays differently in another. Do all of its setting up in the factory"
        return reason

    def _fork(self) -> Worker:
        with self._forking:
            if self.closed:
                raise NoWorkersError("the environment is closed")
            self._server = self._server or self._start_server()
            ours, theirs = socket.socketpair()
            with theirs, contextlib.suppress(ConnectionError):  # `Worker.answer` reports it.
                socket.send_fds(self._server, [b"."], [theirs.fileno()])
            ours.setblocking(True)  # Whatever `socket.setdefaulttimeout` says.
            worker = Worker(Connection(ours.detach()))
            self._cleanup.callback(worker.close)
            return worker

    def _start_server(self) -> socket.socket:
        ours, theirs = socket.socketpair()
        with theirs:
            process = subprocess.Popen(
                [sys.executable, "-c", _SERVE, str(theirs.fileno()), *self._path],
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
                **self._surroundings,
            )
        self._cleanup.callback(process.wait)
        self._cleanup.enter_context(ours)
        self._cleanup.callback(ours.shutdown, socket.SHUT_RDWR)
        return ours


def serve(descriptor: int) -> None:
    """The fork server. It forks a worker for each socket that it is sent."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # Workers that end are reaped at once.
    # A scheduler may signal every process of a job. The run still needs these for its last step.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: None)
    with socket.socket(fileno=descriptor) as parent:
        parent.setblocking(True)
        while pipes := socket.recv_fds(parent, 1, 1)[1]:
            if os.fork() == 0:
                parent.close()
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                os.set_blocking(pipes[0], True)
                os.set_inheritable(pipes[0], False)
                return _work(Connection(pipes[0]))
            os.close(pipes[0])
    signal.signal(signal.SIGALRM, lambda *_: os.killpg(0, signal.SIGKILL))
    signal.alarm(_SECONDS_TO_CLOSE)
    with contextlib.suppress(ChildProcessError):
        os.wait()  # With SIGCHLD ignored, this waits for every worker.
    return os.killpg(0, signal.SIGKILL)


def _work(pipe: Connection) -> None:
    with contextlib.ExitStack() as stack, contextlib.suppress(EOFError, ConnectionError):
        while True:
            command, *arguments = pipe.recv()
            answer: Any = None
            try:
                if command == "try":
                    answer = _try(*arguments)
                elif command == "open":
                    parcel, settings = arguments
                    batch = PythonBatch(parcel.open(), settings)
                    stack.callback(batch.close)
                else:
                    answer = batch.play(command, *arguments)
            except BadEnvironmentError as error:
                answer = BadEnvironmentError(str(error))  # gin's subclass can't be pickled.
            except Exception:
                # A traceback can't be pickled, and nor can every exception.
                trace = traceback.format_exc().rstrip()
                answer = RuntimeError(f"The environment failed in a worker process:\n{trace}")
            pipe.send(answer)


def _try(parcel: Parcel, settings: Settings) -> tuple[str, int]:
    """The first trial episode's trace, and the memory that this process does not share."""
    trace = first_trace(parcel.open(), settings.max_steps)
    return trace, psutil.Process().memory_full_info().uss
