"""One fixed machine, since tuned code depends on the processor. Run this for its REPL."""

import os

import numpy as np

from tensorlab.shell.cli import main


def pose_as_one_machine():
    """Four threads, AVX2, and a terminal of 80 columns with no colour."""
    os.environ.update(TENSORLAB_THREADS="4", COLUMNS="80", NO_COLOR="1", PYTHONUTF8="1")
    for name in "FORCE_COLOR", "TTY_COMPATIBLE":
        os.environ.pop(name, None)
    np.show_config = lambda mode: {"SIMD Extensions": {"found": ["X86_V3", "AVX2"]}}


if __name__ == "__main__":
    pose_as_one_machine()
    main()
