"""Regenerates docs/results-spread.md: python -m benchmarks.spread curves"""

from __future__ import annotations

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from benchmarks.command_line import run_tables
from tf_teach.terminal import quiet

SEEDS = range(100, 105)
_RANDOM_EPISODES = 500


def random_returns(continuous: bool) -> np.ndarray:
    """[episodes, N] returns of uniformly random actions, from mpe2 itself."""
    from mpe2 import simple_spread_v4

    environment = simple_spread_v4.parallel_env(continuous_actions=continuous)
    agents = environment.possible_agents
    returns = np.zeros((_RANDOM_EPISODES, len(agents)))
    for index, agent in enumerate(agents):
        environment.action_space(agent).seed(index)
    for episode in range(_RANDOM_EPISODES):
        environment.reset(seed=episode)
        while environment.agents:
            actions = {agent: environment.action_space(agent).sample() for agent in agents}
            rewards = environment.step(actions)[1]
            returns[episode] += [rewards[agent] for agent in agents]
    return returns


def main(root: Path) -> None:
    quiet.import_libraries()
    from benchmarks.arms import Arm
    from benchmarks.tables import print_table, spread
    from tf_teach.analysis.plots import draw_curves

    def curves(name: str, *files: str, tag: str = "return") -> tuple[np.ndarray, np.ndarray]:
        results = Arm(f"spread-{name}", files, seeds=SEEDS, exports=name == "matd3").results(root)
        found = [result["curves"][tag] for result in results]
        return np.array(found[0]["episodes"]), np.array([curve["values"] for curve in found])

    hmat, lala = ("hmat", "hmat_simple_spread.gin"), ("lala", "lala_simple_spread.gin")
    panels = {
        "continuous": {"MATD3": curves("matd3", "matd3_simple_spread.gin")},
        "continuous, with one expert": {
            "HMAT": curves(*hmat),
            "no advice": curves(*hmat, tag="no_advice/return"),
            "always advise": curves(*hmat, tag="fixed_rule/return"),
        },
        "discrete": {
            "LALA": curves(*lala),
            "no advice": curves("q_team", lala[1], "lala_no_advice.gin"),
        },
    }
    random = dict.fromkeys(panels, random_returns(True).mean())
    random["discrete"] = random_returns(False).mean()
    figure, rows = Figure(figsize=(12, 3.8), dpi=90, layout="constrained"), []
    for (actions, lines), axes in zip(panels.items(), figure.subplots(1, 3), strict=True):
        draw_curves(axes, lines, {"random actions": random[actions]})
        axes.set(title=actions, xlabel="training episodes", ylabel="return, unadvised")
        for label, (_, values) in lines.items():
            rows.append([actions, label, spread(values[:, -1], 1), spread(values.mean(axis=1), 1)])
        rows.append([actions, "random actions", f"{random[actions]:.1f}", ""])
    figure.savefig(root / "spread.png")
    print_table(["actions", "team", "final return", "AUC"], rows)


if __name__ == "__main__":
    run_tables(__doc__, "spread", ["curves"], lambda _, root: main(root))
