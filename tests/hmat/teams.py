"""Small teams on a probe task."""

import tensorflow as tf

from tests.probe_tasks import SEED, Mirror
from tf_teach.agents.td3.builder import Td3
from tf_teach.agents.teammates import Teammate
from tf_teach.hmat.advising_team import AdvisingTeam
from tf_teach.hmat.consultation import Consultation
from tf_teach.policies.policy import observing

PLAIN = {"gamma": 0.99, "reward_scale": 1.0, "normalize_observations": False, "comparisons": False}
SMALL = Td3((8,), (8,), updates=4, batch_size=8, sampled_episodes=8, **PLAIN)
EXPERT, NOVICE, PEER = Teammate(learns=False, teaches=True), Teammate(), Teammate(teaches=True)


def small_team(*teammates, frozen_knowledge=True, task=None):
    task = task or Mirror(agents=len(teammates))
    team = AdvisingTeam(None, task, SMALL, teammates, frozen_knowledge=frozen_knowledge)
    team.restart(SEED)
    return team


def consult(team, observation, session=(0.0, 0.0, 0.0)):
    return Consultation(team, observing(tf.constant(observation)), tf.constant(session))
