"""GPU arrays of a library that is not known by name, on a mock of the driver."""

import weakref
from unittest.mock import Mock

import pytest

import tensorlab as tl
from tensorlab.runtime.cuda import backend, owners
from tensorlab.runtime.plan_cache import cached


class Foreign:
    def __init__(self, shape, read_only=False):
        self.__cuda_array_interface__ = {
            "version": 3,
            "shape": shape,
            "typestr": "<f4",
            "data": (1 << 20, read_only),
        }


class OfNumba(Foreign):
    __cuda_ndarray__ = True


@pytest.fixture
def queued(monkeypatch, peer):
    """The kernels that have been launched and not yet waited for."""
    peer("numba_cuda")
    launcher, running = peer("tensorlab.runtime.cuda.launcher"), []
    driver = Mock(launch=lambda *_: running.append(_), wait_for=lambda _: running.clear())
    driver.current_device = lambda arrays: 0  # a Mock would keep them alive
    monkeypatch.setattr(launcher, "driver", driver)
    monkeypatch.setattr(launcher, "compile_kernel", Mock())
    monkeypatch.setattr(backend, "status", lambda: (True, "a mock"))
    monkeypatch.setattr(owners.Numba, "empty", lambda _, shape, *more: OfNumba(shape))
    yield running
    cached.cache_clear()


def test_a_foreign_operand_outlives_the_kernel(queued):
    x, at_death = Foreign((101, 3)), []
    weakref.finalize(x, lambda: at_death.append(len(queued)))
    tl.einsum("ij->i", x)
    del x
    assert at_death == [0]
    tl.einsum("ij->i", OfNumba((101, 3)))
    assert queued  # where the library frees in order, the call does not wait


def test_a_read_only_array_is_never_written(queued):
    x, frozen = OfNumba((101, 3)), Foreign((101,), read_only=True)
    for out in frozen, tl.tensor(frozen), tl.tensor(frozen)[::-1]:
        with pytest.raises(tl.TensorlabError, match="read-only"):
            tl.einsum("ij->i", x, out=out)
    assert tl.tensor(frozen)[1:].__cuda_array_interface__["data"][1] is True
    writable = Foreign((101,))
    assert tl.einsum("ij->i", x, out=writable) is writable
