"""What an API function does to its caller's process, and undoes."""

from __future__ import annotations

import contextlib
import logging
from collections.abc import Iterator

from tf_teach.terminal import signals, variables


@contextlib.contextmanager
def borrowed_process() -> Iterator[None]:
    """For the whole of a call that runs an environment or a server. It is a decorator too."""
    configured = bool(logging.root.handlers)
    try:
        with (
            # PettingZoo sets both as it loads, to quieten pygame, and would leave them set.
            variables.overridden(PYGAME_HIDE_SUPPORT_PROMPT="hide", SDL_AUDIODRIVER="dsp"),
            signals.ending_on_second_interrupt(),
        ):
            yield
    finally:
        # gin and absl call `logging.basicConfig()`, after which the caller's own does nothing.
        for handler in [] if configured else logging.root.handlers[:]:
            if getattr(handler.formatter, "_fmt", None) == logging.BASIC_FORMAT:
                logging.root.removeHandler(handler)
