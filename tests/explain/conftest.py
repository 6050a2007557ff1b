import importlib

import pytest


@pytest.fixture(scope="session")
def peer(missing):
    """Imports PyTorch, JAX or einops."""

    def imported(name):
        try:
            return importlib.import_module(name)
        except ImportError:
            return missing(f"{name} is not installed")

    return imported
