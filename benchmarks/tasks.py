"""Other people's tasks, through `tf_teach.teach` with its defaults: docs/results-tasks.md.

    ./run --group benchmarks python -m benchmarks.tasks [--rows foraging] [--seeds 210 211]

Finished runs are kept, so several processes can share the rows, and the same command goes on.
"""

from __future__ import annotations

import argparse
import dataclasses
import json
from pathlib import Path
from typing import Any

import numpy as np

import tf_teach

_FORAGING = "lbforaging:Foraging-{}-v3"
_SPREAD, _LISTENER = (f"mpe2.simple_{x}_v4:parallel_env" for x in ("spread", "speaker_listener"))
_CONTINUOUS = {"continuous_actions": True}
_FIRST_SEED = 210


@dataclasses.dataclass(frozen=True)
class Row:
    """A task. Its score is the mean over agents, or their sum if it is `summed`."""

    environment: str
    steps: int
    arguments: dict[str, Any] | None = None
    seeds: int = 5
    episodes: int = 300
    summed: bool = False
    memory: int = 0

    def result(self, root: Path, seed: int) -> dict[str, Any]:
        """Trains, and scores the export on episodes that played no part in picking it."""
        if not (path := root / "result.json").exists():
            params = {"Teach.arguments": self.arguments} if self.arguments else {}
            options = {"FlatQNetwork.memory": self.memory} if self.memory else {}
            summary = tf_teach.teach(
                self.environment,
                steps=self.steps,
                seed=seed,
                root_dir=root,
                gin_params=params | options,
            ).summary
            scores = tf_teach.evaluate(root, episodes=self.episodes, seed=seed)
            key = "team_return" if self.summed else "final_return"
            result = {
                "score": scores["team_return" if self.summed else "return"],
                "random": summary["random_policy"][key],
                "evaluation": summary["steps"]["evaluation"] / sum(summary["steps"].values()),
                "seconds": summary["wall_seconds"],
            }
            path.write_text(json.dumps(result))
        return json.loads(path.read_text())


ROWS = {
    "foraging": Row(_FORAGING.format("8x8-2p-2f-coop"), 500_000, summed=True),
    "foraging_2s": Row(_FORAGING.format("2s-8x8-2p-2f-coop"), 1_000_000, summed=True),
    "foraging_2s_memory": Row(
        _FORAGING.format("2s-8x8-2p-2f-coop"), 1_000_000, summed=True, memory=32
    ),
    "foraging_10x10": Row(_FORAGING.format("10x10-3p-3f"), 1_000_000, seeds=3, summed=True),
    "listener": Row(_LISTENER, 300_000),
    "listener_continuous": Row(_LISTENER, 300_000, _CONTINUOUS),
    "spread": Row(_SPREAD, 500_000),
    "spread_continuous": Row(_SPREAD, 500_000, _CONTINUOUS),
    "cheetah": Row(
        "gymnasium_robotics:mamujoco_v1.parallel_env",
        300_000,
        {"scenario": "HalfCheetah", "agent_conf": "2x3"},
        seeds=3,
        episodes=10,
    ),
    "rware": Row("rware:rware-tiny-2ag-v2", 200_000, seeds=1, episodes=20, summed=True),
    "pursuit": Row("pettingzoo.sisl.pursuit_v6:parallel_env", 30_000, seeds=1, episodes=5),
    "multiwalker": Row(
        "pettingzoo.sisl.multiwalker_v10:parallel_env", 50_000, seeds=1, episodes=20
    ),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=list(ROWS))
    parser.add_argument("--seeds", nargs="+", type=int)
    parser.add_argument("--root_dir", type=Path, default=Path("runs/tasks-benchmark"))
    options = parser.parse_args()
    print("| task | steps | seeds | score | each seed | random | evaluation's share | seconds |")
    print("|---" * 8 + "|")
    for name in options.rows:
        row = ROWS[name]
        seeds = options.seeds or range(_FIRST_SEED, _FIRST_SEED + row.seeds)
        results = [row.result(options.root_dir / f"{name}-seed{seed}", seed) for seed in seeds]
        each = {key: np.array([result[key] for result in results]) for key in results[0]}
        scores = each["score"]
        spread = f" ± {scores.std(ddof=1):.2g}" if len(scores) > 1 else ""
        print(
            f"| {name} | {row.steps:,} | {len(scores)} | {scores.mean():.4g}{spread} "
            f"| {', '.join(f'{x:.4g}' for x in scores)} | {each['random'].mean():.4g} "
            f"| {each['evaluation'].max():.0%} | {np.median(each['seconds']):.0f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
