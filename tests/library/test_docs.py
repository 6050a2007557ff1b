"""The examples in the manual give the output that they show."""

import doctest
from pathlib import Path

import numpy as np
import pytest

import tensorlab as tl

ROOT = Path(__file__).parents[2]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("page", ["README.md", "docs/notation.md", "docs/library.md"])
def test_examples(page):
    names = {"np": np, "tl": tl}
    failed, tried = doctest.testfile(
        str(ROOT / page), module_relative=False, globs=names, encoding="utf-8"
    )
    assert (failed, tried > 0) == (0, True)
