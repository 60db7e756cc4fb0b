"""The Learner interface, the training loop, and the learners."""
