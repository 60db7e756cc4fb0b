"""Runs an exported team with TensorFlow alone: python team_client.py RUN/export/team/1"""

import sys

import tensorflow as tf

model = tf.saved_model.load(sys.argv[1])  # Keep it: the signature does not hold the weights.
act = model.signatures["serving_default"]
inputs = act.structured_input_signature[1]

state = tf.zeros([1, inputs["state"].shape[1]])  # Zeros at the start of each episode.
for _ in range(3):
    observation = tf.zeros([1, *inputs["observation"].shape[1:]])  # From your environment.
    outputs = act(observation=observation, state=state)
    state = outputs["state"]
    print(outputs["action"].numpy().tolist())
