"""What the launchers do, as functions."""

from __future__ import annotations

import contextlib
import functools
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from tf_teach.analysis.outcome import Outcome
from tf_teach.cluster import sweeps
from tf_teach.config import checks, name_clashes
from tf_teach.config import files as config_files
from tf_teach.errors import ConfigError
from tf_teach.terminal import caller, quiet

if TYPE_CHECKING:
    from tf_teach.analysis.report import Report
    from tf_teach.runs.job import Job


@caller.borrowed_process()
def train(
    *gin_files: str | Path,
    gin_params: Sequence[str] = (),
    root_dir: str | Path | None = None,
    seed: int | None = None,
    replay_address: str | None = None,
    deadline_seconds: float = 300.0,
    tpu: str | None = None,
) -> Outcome:
    """Runs a config to its end, continuing from the run folder's checkpoint if there is one.

    Args:
        gin_files: A config, then any overlays: paths, or names of shipped files.
        gin_params: Bindings that apply after the files, such as `"Hmat.teaching_sessions = 5"`.
        root_dir: The run folder; `runs/<config>-seed<seed>` by default.
        seed: Overrides the config's `train.seed`, which is 0 by default.
        replay_address: HOST:PORT of `serve_replay`. Collectors then do the playing.
        deadline_seconds: The longest wait for that server, or for a collector.
        tpu: The name of a TPU for the learners. Without it they use the GPUs, or the CPU.

    Raises:
        UserError: With one line that names the cause.
    """
    if replay_address is not None:
        _check_server(replay_address, deadline_seconds)
    with _built(gin_files, gin_params, seed, root_dir, tpu=tpu) as (job, root):
        from tf_teach.cluster.replay_connection import ReplayConnection
        from tf_teach.runs import training

        connect = None
        if replay_address:
            connect = functools.partial(
                ReplayConnection, replay_address, deadline_seconds=deadline_seconds
            )
        return Outcome(root, training.execute(job, root, connect))


@caller.borrowed_process()
def serve_replay(
    *gin_files: str | Path,
    gin_params: Sequence[str] = (),
    root_dir: str | Path | None = None,
    seed: int | None = None,
    port: int = 8008,
    listen_everywhere: bool = False,
) -> None:
    """Serves a run's replay and variables until Ctrl-C or SIGTERM. Give it `train`'s config.

    Args:
        root_dir: Holds its checkpoints; `runs/<config>-seed<seed>-replay` by default.
        port: 0 picks a free one.
        listen_everywhere: Lets other machines in. Reverb has no authentication.
    """
    if port not in range(2**16):
        raise ConfigError(f"The port must be from 0 to 65535, not {port!r}.")
    with _built(gin_files, gin_params, seed, root_dir, "-replay") as (job, root):
        from tf_teach.cluster import hosts

        hosts.serve(job, root, port, listen_everywhere)


@caller.borrowed_process()
def collect(
    *gin_files: str | Path,
    replay_address: str,
    gin_params: Sequence[str] = (),
    seed: int | None = None,
    deadline_seconds: float = 300.0,
) -> int:
    """Plays for a `train` with the same arguments until it ends. Returns the iterations run."""
    _check_server(replay_address, deadline_seconds)
    with _built(gin_files, gin_params, seed, None, "-collector") as (job, _):
        from tf_teach.cluster import hosts

        return hosts.collect(job, replay_address, deadline_seconds)


@caller.borrowed_process()
def evaluate(
    path: str | Path,
    *gin_files: str | Path,
    gin_params: Sequence[str] = (),
    episodes: int = 1000,
    seed: int = 0,
    gif: str | Path | None = None,
) -> dict[str, float]:
    """Plays an exported team with no advisor, and returns its mean return and episode length.

    Args:
        path: A run folder, its `export/team`, or one version in that.
        gin_files: Name the environment. A run folder's own `config.gin` comes before them.
        gin_params: Bindings that apply after the files.
        episodes: How many to play.
        seed: Picks their starts.
        gif: Where to save an animation of the first.
    """
    checks.count("evaluate", episodes=episodes)
    team, files = Path(path).expanduser(), list(gin_files)
    if (team / "config.gin").exists():
        team, files = team / "export" / "team", [team / "config.gin", *files]
    if not team.is_dir():
        raise ConfigError(f"There is no exported team at {team}.")
    if not files:
        raise ConfigError(f"{team} is not a run folder, so a gin file must name the environment.")
    name_clashes.check("environments")
    quiet.import_libraries()
    from tf_teach.config import loading
    from tf_teach.policies import playback
    from tf_teach.runs import building, training

    with (
        loading.set_aside() as inherited,
        contextlib.closing(building.build_environment(files, gin_params, inherited)) as environment,
        training.environment_errors(),
        quiet.native_logs_to(Path(os.devnull)),
    ):
        return playback.evaluate(team, environment, episodes, seed, Path(gif) if gif else None)


def sweep(
    *configs: str | Path | Sequence[str | Path],
    root_dir: str | Path,
    seeds: Iterable[int] = range(5),
    vary: Mapping[str, Sequence[object]] | None = None,
    gin_params: Sequence[str] = (),
    workers: int | None = None,
    scheduler: str | None = None,
) -> sweeps.SweepOutcome:
    """Trains configs × parameter values × seeds, skipping finished runs. A failure stops no other.

    Args:
        configs: Each is a gin file, or a list of a config and its overlays.
        root_dir: Holds the run folders.
        seeds: The seeds of each combination.
        vary: Values by parameter, such as `{"student/Td3.imitation": [0.0, 3.0]}`.
        gin_params: Bindings for every run.
        workers: Runs at once; by default, one for each core.
        scheduler: The address of a Dask scheduler, whose workers then do the runs. They must see
            `root_dir`, the gin files and the working folder at the same paths.
    """
    if scheduler and workers is not None:
        raise ConfigError("Give --workers or --scheduler, not both: a cluster has its own workers.")
    workers = len(os.sched_getaffinity(0)) if workers is None else workers
    checks.count("sweep", workers=workers)
    files = [[config] if isinstance(config, str | Path) else config for config in configs]
    root = Path(root_dir).expanduser().absolute()
    trials = sweeps.plan(files, vary or {}, seeds, gin_params, root)
    with sweeps.pool(workers, scheduler) as pool:
        return sweeps.execute(trials, pool, root)


def report(
    *folders: str | Path, out_dir: str | Path | None = None, baseline: str | None = None
) -> Report:
    """Compares the finished runs in or below the folders, grouped by all settings but the seed.

    Args:
        folders: Run folders, or folders of them.
        out_dir: Where to write `report.md`, `report.csv`, `marl_eval.json` and the plots.
        baseline: The label that the others are compared with.
    """
    from tf_teach.analysis import groups
    from tf_teach.analysis import report as reporting

    found, warnings = groups.collect(Path(folder).expanduser() for folder in folders)
    result = reporting.compare(found, baseline, warnings)
    if out_dir is not None:
        reporting.write(result, found, Path(out_dir).expanduser())
    return result


@contextlib.contextmanager
def _built(
    gin_files: Sequence[str | Path],
    gin_params: Sequence[str],
    seed: int | None,
    root_dir: str | Path | None,
    suffix: str = "",
    tpu: str | None = None,
) -> Iterator[tuple[Job, Path]]:
    """The job and its folder. A wrong file name is refused before TensorFlow loads."""
    if not gin_files:
        raise ConfigError("Name a gin file, such as --gin_file=hmat_one_box.gin.")
    paths = [config_files.find(name) for name in gin_files]
    name_clashes.check("environments")
    quiet.import_libraries()
    from tf_teach.config import loading
    from tf_teach.runs import building
    from tf_teach.runs.dependencies import files

    def folder_for(seed: int) -> Path:
        return Path(root_dir or f"runs/{paths[0].stem}-seed{seed}{suffix}").expanduser()

    with loading.set_aside() as inherited, contextlib.ExitStack() as stack:
        stack.callback(files.stop_watching)
        job = building.build(paths, gin_params, seed, tpu, folder_for, inherited)
        yield job, folder_for(job.seed)


def _check_server(address: str, deadline_seconds: float) -> None:
    if not re.fullmatch(r"([\w.-]+|\[[\da-fA-F:]+\]):\d{1,5}", str(address)):
        raise ConfigError(f"The replay address must be HOST:PORT, not {address!r}.")
    if not 0 < deadline_seconds < 1e6:
        raise ConfigError(f"The deadline must be above 0 and below 1e6 s, not {deadline_seconds}.")
