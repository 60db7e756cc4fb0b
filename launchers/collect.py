"""Plays for a learner elsewhere, until it has had enough. Start or stop any number at any time.

python -m launchers.collect --gin_file=hmat_two_box.gin --replay_address=127.0.0.1:8008
"""

import tf_teach
from launchers import command_line

_GIN_FILES, _GIN_PARAMS = command_line.config_flags()
_SEED = command_line.seed_flag()
_ADDRESS, _DEADLINE = command_line.replay_flags()


def main() -> None:
    iterations = tf_teach.collect(
        *_GIN_FILES.value,
        gin_params=_GIN_PARAMS.value,
        seed=_SEED.value,
        replay_address=_ADDRESS.value,
        deadline_seconds=_DEADLINE.value,
    )
    print(f"The learner needs no more. This collector ran {iterations} iterations.")


if __name__ == "__main__":
    command_line.launch(main)
