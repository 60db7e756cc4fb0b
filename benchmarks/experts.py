"""The teacher of `tf_teach.teach` beside its controls: docs/results-experts.md.

    ./run python -m benchmarks.experts [--rows mediocre] [--methods teacher] [--seeds 300 301]

Finished runs are kept, so several processes can share the rows, and the same command goes on.
"""

from __future__ import annotations

import argparse
import contextlib
import dataclasses
import json
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import gin
import numpy as np

from tf_teach.terminal import quiet

quiet.import_libraries()

from benchmarks import scripts  # noqa: E402
from environments.from_pettingzoo import PettingZoo  # noqa: E402
from tf_teach.agents.advice.controls import CONTROLS  # noqa: E402
from tf_teach.agents.advice.teacher import ValueTeacher  # noqa: E402
from tf_teach.agents.advice.training import AdvisedTraining  # noqa: E402
from tf_teach.compute import devices  # noqa: E402
from tf_teach.policies.evaluation import Evaluator  # noqa: E402
from tf_teach.replay.in_process import InProcessReplay  # noqa: E402
from tf_teach.runs.run import Run  # noqa: E402

_METHODS = {"teacher": ValueTeacher, **CONTROLS}
_SEEDS, _EPISODES = range(300, 305), 200


@dataclasses.dataclass(frozen=True)
class Row:
    """A task and its experts. The score is the mean over agents, times `scale`."""

    experts: Sequence[Callable]
    steps: int = 150_000
    environment: str = "lbforaging:Foraging-8x8-2p-2f-coop-v3"
    arguments: dict[str, Any] | None = None
    scale: int = 2

    def results(self, method: str, paths: dict[int, Path]) -> list[dict[str, Any]]:
        """Trains the seeds that have no result yet, compiling once."""
        if missing := {seed: path for seed, path in paths.items() if not path.exists()}:
            task, kind = PettingZoo(self.environment, arguments=self.arguments), _METHODS[method]
            arm = AdvisedTraining(task, self.experts, kind and kind(), steps=self.steps)
            final = Evaluator(arm.team.environment, arm.team.policy, _EPISODES, 50)
            with contextlib.closing(arm):
                for seed, path in missing.items():
                    path.parent.mkdir(parents=True, exist_ok=True)
                    path.write_text(json.dumps(self._train(arm, final, seed)))
        return [json.loads(path.read_text()) for path in paths.values()]

    def _train(self, arm: AdvisedTraining, final: Evaluator, seed: int) -> dict[str, Any]:
        with (
            tempfile.TemporaryDirectory() as folder,
            Run(Path(folder), seed, InProcessReplay(), arm.tables(), "", np.inf) as run,
        ):
            arm.train_with(run, arm.meet_experts(run))
            with arm.reporting.exported_weights():
                score = final(run.seed_for("score")).mean_return
            steps, curve = run.history(arm.trainer.curve_tag)
            return {
                "auc": self.scale * curve.mean(),
                "score": self.scale * score,
                "steps": steps.tolist(),
                "curve": (self.scale * curve).tolist(),
            }


def _reference(expert: Callable, steps: int) -> Row:
    task = "mpe2.simple_reference_v3:parallel_env"
    return Row([expert], steps, task, {"continuous_actions": True}, scale=1)


ROWS = {
    "good": Row([scripts.good]),
    "mediocre": Row([scripts.mediocre]),
    "halves": Row([scripts.left, scripts.right, scripts.useless]),
    "useless": Row([scripts.useless]),
    "reference_short": _reference(scripts.reference, 6000),
    "reference": _reference(scripts.reference, 30_000),
    "harmful": _reference(scripts.harmful, 30_000),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=list(ROWS))
    parser.add_argument("--methods", nargs="+", choices=_METHODS, default=list(_METHODS))
    parser.add_argument("--seeds", nargs="+", type=int, default=_SEEDS)
    parser.add_argument("--gin_param", action="append", default=[])
    parser.add_argument("--root_dir", type=Path, default=Path("runs/experts-benchmark"))
    options = parser.parse_args()
    devices.prepare()
    gin.parse_config(options.gin_param)
    print("| experts | method | AUC | score | by seed |\n" + "|---" * 5 + "|")
    for name in options.rows:
        for method in options.methods:
            label = ",".join([name, method, *options.gin_param])
            paths = {seed: options.root_dir / label / f"{seed}.json" for seed in options.seeds}
            results = ROWS[name].results(method, paths)
            auc, score = (np.array([x[key] for x in results]) for key in ("auc", "score"))
            cells = [f"{x.mean():.2f} ± {x.std(ddof=min(len(x) - 1, 1)):.2f}" for x in (auc, score)]
            each = ", ".join(f"{x:.2f}" for x in score)
            print(f"| {name} | {method} | {' | '.join(cells)} | {each} |", flush=True)


if __name__ == "__main__":
    main()
