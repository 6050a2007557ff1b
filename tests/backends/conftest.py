from importlib.util import find_spec
from types import SimpleNamespace

import numpy as np
import pytest

from tensorlab.runtime.registry import backend as backend_named


@pytest.fixture(scope="session")
def gpu(request):
    usable, reason = backend_named("cuda").status()
    if not usable:
        (pytest.fail if request.config.getoption("--gpu") else pytest.skip)(
            f"needs a GPU: {reason}"
        )


@pytest.fixture(scope="session")
def toolkit(missing):
    if find_spec("numba_cuda") is None:
        missing("needs the cuda extra")


@pytest.fixture(scope="session", params=["python", "cpu", "cudasim", "cuda"])
def backend(request):
    if request.param == "cuda":
        request.getfixturevalue("gpu")
    return request.param


@pytest.fixture
def stand_in(peer):
    """For the CUDA driver. Ask for PyTorch before this, if its tensors are to be on the GPU."""
    peer("numba_cuda")
    with peer("tests.backends.stand_in").installed() as installed:
        yield installed


@pytest.fixture
def compiling(peer):
    """The same, but kernels are compiled, and their PTX runs."""
    peer("numba_cuda")
    module = peer("tests.backends.stand_in")
    with module.installed(module.Compiling) as installed:
        yield installed


@pytest.fixture
def torch(peer):
    return peer("torch")


@pytest.fixture(params=["stand-in", "gpu"])
def machine(request, torch):
    """A real GPU or the stand-in: PyTorch's `device` for it, `catch_up` and `capture`."""
    if request.param == "stand-in":
        return request.getfixturevalue("stand_in")
    request.getfixturevalue("gpu")

    def capture(function):
        with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
            return function(), graph.replay

    torch.ones(8, 8, device="cuda") @ torch.ones(8, 8, device="cuda")  # starts cuBLAS
    return SimpleNamespace(device="cuda", catch_up=torch.cuda.synchronize, capture=capture)


@pytest.fixture
def tensor(machine, torch):
    """Makes tensors of small whole numbers on the machine, whose sums are exact in any order."""
    rng = np.random.default_rng(0)

    def made(*shape, dtype="float32"):
        values = torch.tensor(rng.integers(-2, 3, shape), device=machine.device)
        return values.to(getattr(torch, dtype))

    return made
