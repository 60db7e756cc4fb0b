import itertools

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import softmax

from tf_teach.agents.weights import Initializers
from tf_teach.lala import decision_graph as dg
from tf_teach.lala.conflicts import Conflicts
from tf_teach.lala.dual_gcn import EquivariantDualGcn, FlatDualGcn

LENGTHS = [[3, 3, 3], [2, 1, 2]]  # In the second episode, agent 1 leaves first.


def activity(lengths, steps=3):
    return np.arange(steps)[:, None] < np.array(lengths)[:, None]


def decisions_of(shape, seed=0):
    return softmax(2 * np.random.default_rng(seed).normal(size=shape), -1).astype(np.float32)


def advise(network, decisions, active=None, **options):
    active = np.ones(decisions.shape[:3], bool) if active is None else active
    mask = options.pop("mask", np.ones(decisions.shape, bool))
    return network(*map(tf.constant, (decisions, mask, active)), **options).numpy()


def built(network):
    initializers = Initializers()
    with initializers.recording():
        advise(network, decisions_of((1, 2, 3, 4)))
    initializers.redraw(np.array([0]))
    return network


def dense_means(x, active, causal=False):
    """Both neighbour means of [B, T, N, ...], one vertex at a time."""
    temporal, spatial = np.zeros_like(x), np.zeros_like(x)
    _, steps, agents = active.shape
    for b, t, i in zip(*np.nonzero(active), strict=True):
        times = [t - 1] if causal else [t - 1, t + 1]
        if near := [x[b, u, i] for u in times if 0 <= u < steps and active[b, u, i]]:
            temporal[b, t, i] = np.mean(near, axis=0)
        if near := [x[b, t, j] for j in range(agents) if j != i and active[b, t, j]]:
            spatial[b, t, i] = np.mean(near, axis=0)
    return temporal, spatial


def test_no_edge_crosses_an_episodes_end_or_touches_padding():
    active = activity(LENGTHS)
    graph = dg.decision_graph(tf.constant(active))
    real = set(np.flatnonzero(active))

    def edges(name):
        adjacency = graph.edge_sets[name].adjacency
        return set(zip(adjacency.source.numpy(), adjacency.target.numpy(), strict=True))

    forward = {(v, v + 3) for v in (0, 1, 2, 3, 4, 5, 9, 11)}
    assert edges(dg.TEMPORAL) == forward | {(b, a) for a, b in forward} | {(18, 18)}
    assert edges(dg.SPATIAL) == {(v, v // 3) for v in real} | {(18, 6)}


@settings(max_examples=12, deadline=None, derandomize=True)
@given(st.integers(1, 4), st.integers(1, 4), st.booleans(), st.integers(0, 2**31))
def test_neighbour_means_match_a_dense_computation(steps, agents, causal, seed):
    random = np.random.default_rng(seed)
    active = activity(random.integers(steps + 1, size=(2, agents)), steps)
    x = random.normal(size=(2, steps, agents, 2)).astype(np.float32)
    graph = dg.decision_graph(tf.constant(active), causal)
    means = dg.NeighbourMeans()(graph, tf.constant(x), dg.spatial_degree(active))
    np.testing.assert_allclose(means, dense_means(x, active, causal), atol=1e-5)


def test_the_flat_network_matches_a_dense_computation():
    network = built(FlatDualGcn(4, Conflicts(), widths=(5,)))
    decisions, active = decisions_of((2, 3, 3, 4)), activity(LENGTHS)
    w1, b1, w2, b2 = network.get_weights()
    hidden = np.concatenate([decisions, *dense_means(decisions, active)], -1) @ w1 + b1
    expected = softmax(np.log(decisions) + hidden.clip(0) @ w2 + b2, -1)
    np.testing.assert_allclose(advise(network, decisions, active), expected, atol=1e-4)


@pytest.mark.parametrize("rule", [None, lambda a, b: abs(a - b) == 1])
def test_the_equivariant_network_matches_a_dense_computation(rule):
    conflicts = Conflicts(rule, 4)
    network = built(EquivariantDualGcn(4, conflicts, channels=2, rounds=2))
    decisions, active = decisions_of((2, 3, 3, 4)), activity(LENGTHS)
    embed, *updates, readout = network.get_weights()
    logits = np.log(decisions)[..., None]
    change = 0.1 * logits @ embed
    others = (active.sum(2, keepdims=True) - 1)[..., None, None]
    for update in updates:
        claim = softmax(logits + change, -2)
        temporal, spatial = dense_means(claim, active)
        demand = (conflicts.matrix if rule else np.eye(4)) @ (spatial * others)
        change += np.concatenate([claim, temporal, np.log(demand + 0.03)], -1) @ update
    expected = softmax((logits + change @ readout)[..., 0], -1)
    np.testing.assert_allclose(advise(network, decisions, active), expected, atol=1e-4)


@pytest.fixture(scope="module")
def equivariant():
    return built(EquivariantDualGcn(4, Conflicts(), rounds=2))


@pytest.mark.parametrize(("size", "axis"), list(itertools.product([2, 9], [2, 3])))
def test_one_network_is_equivariant_over_agents_and_targets_at_any_size(equivariant, size, axis):
    decisions = decisions_of((1, 2, size, size))
    advice = advise(equivariant, decisions)
    assert np.abs(advice - decisions).max() > 0.01
    rolled = advise(equivariant, np.roll(decisions, 1, axis))
    np.testing.assert_allclose(rolled, np.roll(advice, 1, axis), atol=1e-4)


def test_causal_advice_ignores_the_future(equivariant):
    decisions = decisions_of((1, 4, 3, 4))
    for causal in (True, False):
        whole, early = (advise(equivariant, decisions[:, :t], causal=causal) for t in (4, 2))
        assert np.allclose(whole[:, :2], early, atol=1e-5) == causal


def test_masked_actions_are_never_advised(equivariant):
    mask = np.broadcast_to([True, False, True, True], (1, 2, 3, 4))
    advice = advise(equivariant, decisions_of(mask.shape), mask=mask)
    assert (advice[..., 1] == 0).all()
    np.testing.assert_allclose(advice.sum(-1), 1, atol=1e-5)
