"""Trains, evaluates and exports what a gin config describes.

    python -m launchers.train --gin_file=hmat_one_box.gin [--gin_file=OVERLAY.gin]
    python -m launchers.train --gin_file=teach.gin --gin_param=Teach.steps=500000 \\
        --gin_param="Teach.environment='lbforaging:Foraging-8x8-2p-2f-coop-v3'"

The same command continues a run that was stopped.
"""

from absl import flags

import tf_teach
from launchers import command_line

_GIN_FILES, _GIN_PARAMS = command_line.config_flags()
_ROOT_DIR = flags.DEFINE_string(
    "root_dir", None, "The run folder; runs/<config>-seed<seed>. teach.gin uses its task's name."
)
_SEED = command_line.seed_flag()
_ADDRESS, _DEADLINE = command_line.replay_flags()
_TPU = flags.DEFINE_string("tpu", None, "The name of a TPU for the learners.")


def main() -> None:
    outcome = tf_teach.train(
        *_GIN_FILES.value,
        gin_params=_GIN_PARAMS.value,
        root_dir=_ROOT_DIR.value,
        seed=_SEED.value,
        replay_address=_ADDRESS.value,
        deadline_seconds=_DEADLINE.value,
        tpu=_TPU.value,
    )
    print(outcome)


if __name__ == "__main__":
    command_line.launch(main)
