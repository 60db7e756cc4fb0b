"""What the launchers do, as functions."""

from __future__ import annotations

import contextlib
import functools
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tf_teach import stack
from tf_teach.analysis.outcome import Outcome
from tf_teach.cluster import sweeps
from tf_teach.config import checks, import_names, name_clashes
from tf_teach.config import files as config_files
from tf_teach.config.python_values import GinParams, Params
from tf_teach.errors import ConfigError
from tf_teach.terminal import caller, quiet

if TYPE_CHECKING:
    from tf_teach.analysis.report import Report
    from tf_teach.runs.job import Job


_TEACH = config_files.SHIPPED / "teach.gin"


@caller.borrowed_process()
def teach(
    environment: Any,
    *,
    steps: int | float,
    experts: Any = None,
    frozen: Mapping[str, Any] | None = None,
    controls: Sequence[str] = (),
    max_steps: int | None = None,
    seed: int | None = None,
    root_dir: str | Path | None = None,
    gin_params: GinParams = (),
) -> Outcome:
    """Trains a team on a task, with the default learner for its action space.

    The same call continues a stopped run, or returns a finished one. More `steps` extend it.

    Args:
        environment: A function or class that makes a PettingZoo parallel or Gymnasium environment;
            `"module:factory"`; `"path/to/file.py:factory"`; a Gymnasium id; or a
            `BatchedEnvironment`, its class or a function that returns one.
        steps: The environment steps that anything learns from, the teacher included.
        experts: One, or a list, for a teacher to draw on. Each is a function of an observation and
            an agent's name, or the path of a run, a SavedModel, an .onnx file or an .npz file.
        frozen: By agent, a policy that it keeps. Any kind of expert but an .npz file.
        controls: Methods to run beside it, each for as many steps: "no_advice", "cloning",
            "dagger", "kickstarting" and "jump_start".
        max_steps: Truncates episodes. It is needed only if they don't end by themselves.
        seed: 0 by default.
        root_dir: The run folder; `runs/<environment>-seed<seed>` by default.
        gin_params: As for `train`. `Teach.arguments` holds the factory's keyword arguments.

    Raises:
        UserError: With one line that names the cause.
    """
    own: dict[str, Any] = {"Teach.steps": checks.as_count("steps", steps)}
    if max_steps is not None:
        own["Teach.max_steps"] = checks.as_count("max_steps", max_steps)
    # With a name in place of the object, config.gin is enough to make the environment again.
    own["Teach.environment"] = _named(environment)
    given = {"Teach.experts": _named(experts), "Teach.frozen": _named(frozen)}
    own |= {name: x for name, x in given.items() if x is not None}
    own |= {"Teach.controls": controls} if controls else {}
    if type(environment) is functools.partial and not environment.args:
        name = import_names.name_of(environment.func)
        if name and not any("Teach.arguments" in x for x in Params.of(gin_params).lines):
            own |= {"Teach.environment": name, "Teach.arguments": environment.keywords}
    with _built([_TEACH], Params.of(own, gin_params), seed, root_dir) as (job, root):
        from tf_teach.runs import training

        return Outcome(root, training.execute(job, root))


@caller.borrowed_process()
def train(
    *gin_files: str | Path,
    gin_params: GinParams = (),
    root_dir: str | Path | None = None,
    seed: int | None = None,
    replay_address: str | None = None,
    deadline_seconds: float = 300.0,
    tpu: str | None = None,
) -> Outcome:
    """Runs a config to its end, continuing from the run folder's checkpoint if there is one.

    Args:
        gin_files: A config, then any overlays: paths, or names of shipped files.
        gin_params: Bindings that apply after the files, such as `["Hmat.teaching_sessions = 5"]`,
            or a dict of Python values, in which a string that starts with @ or % is a reference.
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
    with _built(gin_files, Params.of(gin_params), seed, root_dir, tpu=tpu) as (job, root):
        from tf_teach.runs import training

        connect = None
        if replay_address:
            from tf_teach.cluster.replay_connection import ReplayConnection

            connect = functools.partial(
                ReplayConnection, replay_address, deadline_seconds=deadline_seconds
            )
        return Outcome(root, training.execute(job, root, connect))


@caller.borrowed_process()
def serve_replay(
    *gin_files: str | Path,
    gin_params: GinParams = (),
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
    stack.require_reverb("A replay server")
    with _built(gin_files, Params.of(gin_params), seed, root_dir, "-replay") as (job, root):
        from tf_teach.cluster import hosts

        hosts.serve(job, root, port, listen_everywhere)


@caller.borrowed_process()
def collect(
    *gin_files: str | Path,
    replay_address: str,
    gin_params: GinParams = (),
    seed: int | None = None,
    deadline_seconds: float = 300.0,
) -> int:
    """Plays for a `train` with the same arguments until it ends. Returns the iterations run."""
    _check_server(replay_address, deadline_seconds)
    with _built(gin_files, Params.of(gin_params), seed, None, "-collector") as (job, _):
        from tf_teach.cluster import hosts

        return hosts.collect(job, replay_address, deadline_seconds)


@caller.borrowed_process()
def evaluate(
    path: str | Path,
    *gin_files: str | Path,
    gin_params: GinParams = (),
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

    params = Params.of(gin_params)
    with (
        loading.set_aside(params.objects) as inherited,
        contextlib.closing(building.build_environment(files, params.lines, inherited)) as task,
        training.environment_errors(),
        quiet.native_logs_to(Path(os.devnull)),
    ):
        return playback.evaluate(team, task, episodes, seed, Path(gif) if gif else None)


def sweep(
    *configs: str | Path | Sequence[str | Path],
    root_dir: str | Path,
    seeds: Iterable[int] = range(5),
    vary: Mapping[str, Sequence[object]] | None = None,
    gin_params: GinParams = (),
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
    params = Params.of(gin_params)
    if params.objects:
        raise ConfigError(
            "A sweep's runs are other processes, so gin_params can't hold a Python object such as "
            f"{next(iter(params.objects.values()))!r}. Name a factory, as 'path/to/file.py:name'."
        )
    trials = sweeps.plan(files, vary or {}, seeds, params.lines, root)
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
    params: Params,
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

    @functools.cache  # Building plays the environment, which may change what names it.
    def folder_for(seed: int) -> Path:
        return Path(root_dir or f"runs/{_run_name(paths[0])}-seed{seed}{suffix}").expanduser()

    with loading.set_aside(params.objects) as inherited, contextlib.ExitStack() as stack:
        stack.callback(files.stop_watching)
        job = building.build(paths, params.lines, seed, tpu, folder_for, inherited)
        yield job, folder_for(job.seed)


def _named(value: Any) -> Any:
    """With names in place of the functions and classes that have one."""
    if isinstance(value, list | tuple):
        return list(map(_named, value))
    if isinstance(value, Mapping):
        return {key: _named(x) for key, x in value.items()}
    return import_names.name_of(value) or value


def _run_name(config: Path) -> str:
    """The config's name. teach.gin serves every task, so its runs take their task's."""
    if config != _TEACH:
        return config.stem
    from tf_teach.agents.teach import folder_name

    return folder_name()


def _check_server(address: str, deadline_seconds: float) -> None:
    if not re.fullmatch(r"([\w.-]+|\[[\da-fA-F:]+\]):\d{1,5}", str(address)):
        raise ConfigError(f"The replay address must be HOST:PORT, not {address!r}.")
    if not 0 < deadline_seconds < 1e6:
        raise ConfigError(f"The deadline must be above 0 and below 1e6 s, not {deadline_seconds}.")
    stack.require_reverb("A run on several hosts")
