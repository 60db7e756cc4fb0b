import re

import numpy as np
import pytest
import tensorflow as tf

from tf_teach.agents.matd3 import Matd3
from tf_teach.agents.td3_settings import Td3
from tf_teach.agents.transitions import Transitions
from tf_teach.compute import devices, replicas
from tf_teach.config import loading
from tf_teach.errors import ConfigError
from tf_teach.runs.job import Job

SEED = np.array([1, 2], np.int32)


def one_device_then_two(build):
    built = [build()]
    with replicas.learners_on(devices.mirrored_on(("CPU:0", "CPU:1"))):
        return [*built, build()]


def assert_same_on_every_replica(single, mirrored):
    for expected, variable in zip(single, mirrored, strict=True):
        assert len(variable.values) == 2
        for copy in variable.values:
            np.testing.assert_allclose(copy, expected, rtol=1e-3, atol=2e-5)


def assert_static_under_xla(block):
    (graph,) = block.graphs
    inputs = graph.inputs[: -len(graph.captured_inputs)]
    compiled = tf.function(graph, jit_compile=True, autograph=False)
    program = compiled.experimental_get_compiler_ir(*map(_zeros, inputs))("hlo")
    assert block.xla
    assert "while" in program
    assert not re.search(r"\[[\d,]*<=|set-dimension-size", program)


def _zeros(tensor):
    return tf.zeros(tensor.shape, tensor.dtype)


def test_two_replicas_make_matd3s_single_device_update_from_a_batch_that_splits_unevenly():
    settings = Td3((8,), (8,), updates=4, batch_size=7, gradient_norm=0.05, imitation=1.0)
    teams = one_device_then_two(lambda: Matd3((2, 3, 2), settings))
    generator = np.random.default_rng(0)
    episodes = tf.nest.map_structure(
        lambda spec: generator.random((5, *spec.shape), np.float32),
        Transitions.layout(4, (2, 3, 2)),
    )
    losses = []
    for team in teams:
        team.restart(SEED, {1: [np.full(x.shape[1:], 0.1, np.float32) for x in team.weights]})
        losses.append(team.learn(episodes, SEED, rate=0.5))
    assert losses[1] == pytest.approx(losses[0], rel=1e-4)
    assert np.any(teams[0].weights[0][1] != 0.1)
    assert_same_on_every_replica(teams[0].state, teams[1].state)
    assert_static_under_xla(teams[0].block)


def test_two_replicas_make_lalas_single_device_update(open_run):
    small = ["Navigation.agents = 3", "Lala.batch_size = 6", "Discriminators.set_size = 6"]
    small += ["FlatDualGcn.widths = (4,)", "FlatQNetwork.widths = (4,)"]
    loading.load(["lala_navigation_7_paper.gin", "smoke.gin"], small)
    jobs, metrics = one_device_then_two(lambda: Job().experiment), []
    windows = None
    for index, lala in enumerate(jobs):
        for part in (lala.team, lala.advising):
            part.restart(SEED)
        windows = windows or lala.collect(SEED)
        with open_run(lala.tables(), name=str(index)) as run:
            table = run.table("windows", lala.layout)
            table.add(windows)
            metrics.append(lala.update(table, SEED, 0.0))
    assert metrics[1] == pytest.approx(metrics[0], rel=1e-3)
    single, mirrored = (tf.nest.flatten([x.team.state, x.advising.advisor.weights]) for x in jobs)
    assert_same_on_every_replica(single, mirrored)
    assert_static_under_xla(jobs[0].block)


def test_no_tpu_is_looked_for_unless_one_is_named(monkeypatch):
    asked = []

    def resolver(name):
        asked.append(name)
        raise ValueError("It is switched off.\nDetails follow.")

    monkeypatch.setattr(tf.distribute.cluster_resolver, "TPUClusterResolver", resolver)
    assert devices.strategy().num_replicas_in_sync >= 1
    assert asked == []
    with pytest.raises(ConfigError, match=r"TPU 'mine': It is switched off\.$"):
        devices.strategy("mine")
