import re

import numpy as np
import pytest
import tensorflow as tf

from benchmarks.speed.training import random_items
from tests.probe_tasks import Mirror
from tf_teach.agents.experience import item_layout
from tf_teach.agents.loop import Clock
from tf_teach.agents.td3.builder import Td3
from tf_teach.agents.weights import named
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
    for expected, variable in zip(single.values(), mirrored.values(), strict=True):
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
    teams = one_device_then_two(lambda: settings(Mirror().spec, (0, 1)))
    episodes, losses = random_items(item_layout(teams[0].policy, 4), 5), []
    for team in teams:
        team.restart(SEED)
        team.adopt(1, {name: np.full_like(x, 0.1) for name, x in team.policy.weights().items()})
        losses.append(team.update(episodes, SEED, rate=0.5))
    assert losses[1] == pytest.approx(losses[0], rel=1e-4)
    assert np.any(teams[0].agent.actors.variables[0][1] != 0.1)
    assert_same_on_every_replica(teams[0].variables, teams[1].variables)
    assert_static_under_xla(teams[0].block)


def test_two_replicas_make_lalas_single_device_update(open_run):
    small = ["Navigation.agents = 3", "Lala.batch_size = 6", "Discriminators.set_size = 6"]
    small += ["FlatDualGcn.widths = (4,)", "FlatQNetwork.widths = (4,)"]
    loading.load(["lala_navigation_7_paper.gin", "smoke.gin"], small)
    jobs = one_device_then_two(lambda: Job().experiment)
    for lala in jobs:
        lala.learner.restart(SEED)
    with open_run(jobs[0].tables()) as run:
        jobs[0].trainer.collect(run, Clock())
        windows = jobs[0].trainer.experience.sample(run)
    metrics = [lala.learner.update(windows, SEED) for lala in jobs]
    assert metrics[1] == pytest.approx(metrics[0], rel=1e-3)
    single, mirrored = (x.team.learner.variables | named(x.advising.advisor) for x in jobs)
    assert_same_on_every_replica(single, mirrored)
    assert_static_under_xla(jobs[0].learner.block)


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
