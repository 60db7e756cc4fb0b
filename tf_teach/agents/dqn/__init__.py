"""Q-learners that share one network, for discrete actions."""
