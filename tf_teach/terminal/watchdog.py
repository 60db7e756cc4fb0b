"""A script that reads its parent's signals from stdin, and kills it at the second Ctrl-C."""

import os
import select
import signal
import sys
import time

# `uv run` and `timeout` pass a Ctrl-C on to a process that has already had it. So a second one
# that follows at once leaves some time for the checkpoint.
ECHO_SECONDS = 0.5
GRACE_SECONDS = 5.0
HINT_SECONDS = 3.0


def interrupted(seconds: float | None = None) -> bool:
    """Waits for a Ctrl-C, for ever by default. It exits if the parent has."""
    end = None if seconds is None else time.monotonic() + seconds
    while select.select([0], [], [], end and max(end - time.monotonic(), 0))[0]:
        if not (number := os.read(0, 1)):
            sys.exit()
        if number[0] == signal.SIGINT:
            return True
    return False


def main(parent: int) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # A job scheduler sends it to every process.
    interrupted()
    if interrupted(ECHO_SECONDS):
        interrupted(GRACE_SECONDS)
    elif not interrupted(HINT_SECONDS):
        say("Stopping. Press Ctrl-C again to end at once, with no new checkpoint.")
        interrupted()
    if os.getppid() == parent:
        say("Ended by a second Ctrl-C. Earlier checkpoints are kept.")
        os.kill(parent, signal.SIGKILL)


def say(message: str) -> None:
    try:
        os.write(2, f"\n{message}\n".encode())
    except OSError:  # The first Ctrl-C also ends a `tee` that was reading.
        return


if __name__ == "__main__":
    main(int(sys.argv[1]))
