"""MATD3: decentralised actors and centralised critics, for continuous actions."""
