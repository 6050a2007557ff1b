"""What differs on Windows, on ARM64 and with other versions of CUDA, posed on any computer."""

import _thread
import signal
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from tensorlab.codegen.cpu.machine import vectors
from tensorlab.common import files
from tensorlab.runtime import capacity, toolchain
from tensorlab.runtime.cuda import backend, compiler
from tensorlab.runtime.threads import share_long_tasks


def test_an_interrupt_that_wakes_no_thread_still_ends_a_long_kernel():
    """That is how Ctrl-C comes on Windows."""
    deadline = time.monotonic() + 30

    def kernel(flag, first, last):
        time.sleep(0.05)  # until the main thread is waiting
        _thread.interrupt_main()
        while not flag[0, 0] and time.monotonic() < deadline:
            time.sleep(0.01)

    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            share_long_tasks(kernel, 1, 1e12)
    finally:
        signal.signal(signal.SIGINT, before)
    assert time.monotonic() < deadline


def test_memory_is_counted_without_windows_performance_counters(monkeypatch):
    def fails():
        raise RuntimeError("PdhAddEnglishCounterW failed. Performance counters may be disabled.")

    monkeypatch.setattr("psutil.swap_memory", fails)
    assert capacity.lack_of_memory(64 << 20) is None
    assert "leaves" in capacity.lack_of_memory(1 << 60)


def test_a_file_is_replaced_once_its_reader_on_windows_lets_go(monkeypatch, tmp_path):
    refusals, replace = [PermissionError(13, "Access is denied")] * 2, Path.replace

    def busy(draft, target):
        if refusals:
            raise refusals.pop()
        return replace(draft, target)

    monkeypatch.setattr(Path, "replace", busy)
    monkeypatch.setattr(files, "sys", SimpleNamespace(platform="win32"))
    with files.atomic_write(tmp_path / "progress") as file:
        file.write(b"new")
    assert (tmp_path / "progress").read_bytes() == b"new"


@pytest.mark.parametrize(
    ("features", "size", "registers"),
    [
        (["NEON", "NEON_FP16", "NEON_VFPV4", "ASIMD"], 16, 32),
        (["X86_V2"], 16, 16),
        (["AVX2", "FMA3"], 32, 16),
        (["X86_V3", "X86_V4"], 64, 32),
    ],
)
def test_the_vector_registers_of_each_processor(monkeypatch, features, size, registers):
    monkeypatch.setattr(np, "show_config", lambda mode: {"SIMD Extensions": {"baseline": features}})
    assert vectors.__wrapped__() == (size, registers)


def test_an_old_numba_cuda_is_named_and_never_imported(monkeypatch):
    monkeypatch.setattr(toolchain, "version", {"numba": "0.68.1", "numba-cuda": "0.22.2"}.get)
    monkeypatch.setitem(sys.modules, "numba.cuda", None)
    usable, reason = backend.status.__wrapped__()
    assert not usable and "numba-cuda 0.30, and 0.22.2 is installed" in reason


def test_each_cuda_toolkit_has_its_own_kernels_on_disk(monkeypatch, tmp_path):
    monkeypatch.setenv("TENSORLAB_CACHE", str(tmp_path))
    monkeypatch.setattr(compiler, "_toolkit", compiler._toolkit.__wrapped__)
    found = []
    for number, toolkit in enumerate([(13, 0), (12, 9), (13, 0)]):
        linker = SimpleNamespace(version=lambda toolkit=toolkit: toolkit)
        monkeypatch.setitem(sys.modules, "cuda.bindings", SimpleNamespace(nvjitlink=linker))
        monkeypatch.setattr(compiler, "_compile", lambda *_, number=number: number)
        found.append(compiler.binary.__wrapped__("source", (), (), 0, (7, 5)))
    assert found == [0, 1, 0]
