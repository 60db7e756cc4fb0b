"""The tables across team sizes: reference policies, and a team and advisor trained at N = 10."""

from __future__ import annotations

import tempfile
import timeit
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import tensorflow as tf

from benchmarks.lala_runs import Variant
from benchmarks.tables import print_table, spread
from environments.navigation import Navigation, target_distances, travel_costs
from environments.navigation_policies import REFERENCE_POLICIES, Assignment, least_longest_distance
from environments.rollout import rollout
from environments.trajectory import Trajectory
from tf_teach.agents.teammates import StoredTeam
from tf_teach.compute.seeds import derive_seed
from tf_teach.lala.conflicts import Conflicts
from tf_teach.lala.evaluation import BATCH_SIZE, figures_of, score
from tf_teach.lala.export import export_advisor
from tf_teach.policies.evaluation import Evaluator, Scores
from tf_teach.runs import checkpoints

_SIZES = (7, 10, 20, 50)
_LAYOUTS = 1000
_TRAINED = Variant("LALA", 10)


def reference(root: Path, seeds: Sequence[int]) -> None:
    """Success and mean steps of the fixed policies."""

    def cell(agents: int, policy: Assignment) -> str:
        environment = Navigation(agents)
        played = _play(environment, policy, _LAYOUTS)
        last = tf.nest.map_structure(
            lambda x: tf.gather(x, played.lengths, batch_dims=1), played.state
        )
        scores = (played.returns, played.lengths, environment.success(last))
        found = figures_of(Scores(*map(np.asarray, scores)), environment.spec)
        return f"{found['success']:.3f}, {found['steps']:.1f}"

    print_table(
        ["policy", *(f"N = {agents}" for agents in _SIZES)],
        ([name, *(cell(n, policy) for n in _SIZES)] for name, policy in REFERENCE_POLICIES.items()),
    )


def transfer(root: Path, seeds: Sequence[int]) -> None:
    """Teams trained at N = 10, at other sizes with no further training."""
    trained = _TRAINED.arm(seeds)
    trained.results(root)

    def rows() -> Iterator[list[object]]:
        for agents in (7, 20, 50):
            lala = Variant("", agents, overlays=["lala_no_advice.gin"]).arm().build()
            task, policy, scores = lala.team.task, lala.team.policy, []
            evaluator = Evaluator(task, policy, _LAYOUTS, BATCH_SIZE)
            for seed in seeds:
                policy.adopt(0, StoredTeam(str(trained.folder(root, seed))).weights)
                scores.append(
                    figures_of(score(evaluator, derive_seed("transfer", seed)), task.spec)
                )
            success = [x["success"] for x in scores]
            steps = spread((x["steps"] for x in scores), 2)
            yield [agents, spread(success), f"{min(success):.3f}", steps]

    print_table(["N", "success", "worst seed", "mean steps"], rows())


def advisor(root: Path, seeds: Sequence[int]) -> None:
    """Advisors exported at N = 10, on the decisions of agents that prefer near targets."""
    trained = _TRAINED.arm(seeds)
    trained.results(root)
    advising = trained.build().advising
    assert advising
    models = []
    for seed in seeds:
        checkpoint = checkpoints.load_latest(trained.folder(root, seed) / "checkpoints")
        assert checkpoint
        for name, variable in advising.variables.items():
            variable.assign(checkpoint.variables["training"][name])
        with tempfile.TemporaryDirectory() as directory:
            models.append(
                tf.saved_model.load(str(export_advisor(advising.advisor, Path(directory))))
            )

    def conflicts(decisions: tf.Tensor) -> float:
        return float(Conflicts().rate(decisions, tf.ones(decisions.shape[:3], tf.bool)))

    def rows() -> Iterator[list[object]]:
        for agents in _SIZES:
            played = _play(Navigation(agents), least_longest_distance, 100)
            decisions = tf.nn.softmax(-3 * travel_costs(played.observation[:, :3]))
            rates = [
                spread(conflicts(m.signatures[mode](decisions=decisions)["advice"]) for m in models)
                for mode in ("serving_default", "causal")
            ]
            call = partial(models[0].signatures["causal"], decisions=decisions)
            nanoseconds = 1e9 * min(timeit.repeat(call, number=1, repeat=3)) / np.size(decisions)
            yield [agents, f"{conflicts(decisions):.3f}", *rates, f"{nanoseconds:.0f}"]

    print_table(["N", "decisions", "advice", "causal advice", "ns per element"], rows())


def _play(environment: Navigation, policy: Assignment, episodes: int) -> Trajectory:
    start = tf.function(environment.reset, jit_compile=True)(derive_seed("reference"), episodes)
    action = np.array([policy(x) for x in target_distances(start[1].observation).numpy()], "int32")

    @tf.function(jit_compile=True, autograph=False)
    def play(start: tuple, action: tf.Tensor) -> Trajectory:
        return rollout(environment, lambda *_: (action, (), ()), start)

    return play(start, action)
