"""What the launchers share: the config flags, and errors as one line."""

from __future__ import annotations

import gc
import os
import signal
import sys
from collections.abc import Callable

from absl import app, flags, logging

from tf_teach.config import files as config_files
from tf_teach.errors import InterruptedRunError, UserError
from tf_teach.terminal import caller


def config_flags() -> tuple[flags.FlagHolder, flags.FlagHolder]:
    """Defines --gin_file and --gin_param, and lists the shipped configs in --help."""
    main = sys.modules["__main__"]
    listing = "".join(f"\n  {name:<34}{about}" for name, about in config_files.shipped().items())
    main.__doc__ = f"{main.__doc__}\nShipped configs:{listing}\n"
    files = flags.DEFINE_multi_string(
        "gin_file", [], "A path, or the name of a shipped config.", module_name=sys.argv[0]
    )
    params = flags.DEFINE_multi_string(
        "gin_param", [], "A binding, such as 'X.y=1', applied last.", module_name=sys.argv[0]
    )
    flags.DEFINE_alias("gin_bindings", "gin_param", module_name=sys.argv[0])
    return files, params


def seed_flag() -> flags.FlagHolder:
    about = "Overrides train.seed, which is 0 by default."
    return flags.DEFINE_integer("seed", None, about, module_name=sys.argv[0])


def replay_flags() -> tuple[flags.FlagHolder, flags.FlagHolder]:
    """Defines --replay_address and --deadline_seconds."""
    address = flags.DEFINE_string(
        "replay_address", None, "HOST:PORT of launchers.replay.", module_name=sys.argv[0]
    )
    about = "The longest wait for that server, or for a collector."
    return address, flags.DEFINE_float("deadline_seconds", 300, about, module_name=sys.argv[0])


def launch(main: Callable[..., None], takes_arguments: bool = False) -> None:
    """Runs `main` as an absl app, with the positional arguments if it takes any."""

    def guarded(argv: list[str]) -> None:
        if argv[1:] and not takes_arguments:
            sys.exit(f"Error: unexpected argument '{argv[1]}'. See --help.")
        os.chdir(os.environ.get("BUILD_WORKING_DIRECTORY", "."))  # Where `bazel run` was called.
        logging.set_verbosity(logging.ERROR)
        gc.set_threshold(50_000)  # Importing and tracing make millions of objects, all long-lived.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        try:
            with caller.borrowed_process():
                main(*argv[1:])
        except InterruptedRunError as stop:
            print(stop, file=sys.stderr)
            sys.exit(130)
        except KeyboardInterrupt:
            sys.exit(130)
        except (UserError, OSError) as error:
            sys.exit(f"Error: {error}")

    app.run(guarded)
