"""A program that `save` wrote still runs. The `.tl` file stands for those that users have saved."""

import subprocess
import sys
from pathlib import Path

import numpy as np


def test_version_1(tmp_path):
    table = np.array([[1.0, 2], [0, -1], [2, 1]])
    np.savez(tmp_path / "inputs.npz", E=table, ids=[2, 0])
    saved = Path(__file__).with_name("program-v1.tl")
    command = [sys.executable, "-m", "tensorlab", "run", saved, tmp_path / "inputs.npz"]
    subprocess.run([*command, "-o", tmp_path / "P.npy"], check=True)
    x = table[[2, 0]] + [[0, 0], table[0]]
    powers = np.tril(np.exp(x @ x.T / np.sqrt(2)))
    np.testing.assert_allclose(np.load(tmp_path / "P.npy"), powers / powers.sum(1, keepdims=True))
