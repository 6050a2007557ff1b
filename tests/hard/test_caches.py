"""Whatever happens to the cache on disk costs only a compile, and every cache is bounded."""

import gc
import os
import shutil
import sys
import weakref

import numpy as np
import pytest

import tensorlab as tl
from tensorlab.codegen.job import Job
from tensorlab.notation.spec import Spec
from tensorlab.runtime import kernel_cache as cache
from tensorlab.runtime.cpu import compiler, jit
from tensorlab.runtime.plan_cache import MAX_CACHED
from tests.hard.children import finish, run, start

DOTS = """
    from tensorlab.runtime.cpu import jit
    compiles, machine_code = [], jit.machine_code
    jit.machine_code = lambda *kernel: compiles.append(kernel) or machine_code(*kernel)
    for dtype in sys.argv[1:]:
        x = np.arange(4, dtype=dtype)
        assert tl.einsum("i,i->", x, x, backend="cpu") == 14, dtype
    print(len(compiles))
"""


@pytest.fixture
def compiles(tmp_path, monkeypatch):
    """Runs a kernel as a new process would, with its cache in tmp_path. Gives the compiles."""
    monkeypatch.setenv("TENSORLAB_CACHE", str(tmp_path))
    monkeypatch.setattr(compiler, "compile_kernel", compiler.compile_kernel.__wrapped__)
    made, machine_code = [], jit.machine_code
    monkeypatch.setattr(jit, "machine_code", lambda *x: made.append(x) or machine_code(*x))

    def compiles(dtype="f8"):
        made.clear()
        x = np.arange(4, dtype=dtype)
        assert tl.explain("i,i->", x, x).run("cpu") == 14
        return len(made)

    return compiles


def kernels(folder):
    return sorted(folder.glob("kernels/*"))


DAMAGE = {
    "emptied": lambda content: b"",
    "cut short": lambda content: content[:-100],
    "lengthened": lambda content: content + b"\0",
    "one bit": lambda content: content[:900] + bytes([content[900] ^ 1]) + content[901:],
    "zeroed": lambda content: bytes(len(content)),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_file_is_compiled_again_and_replaced(compiles, tmp_path, damage):
    assert [compiles(), compiles()] == [1, 0]
    (file,) = kernels(tmp_path)
    file.write_bytes(DAMAGE[damage](file.read_bytes()))
    assert [compiles(), compiles()] == [1, 0]


def test_a_sound_kernel_under_the_wrong_name_is_not_run(compiles, tmp_path):
    compiles("f8"), compiles("i1")
    one, other = kernels(tmp_path)
    shutil.copyfile(one, other)
    assert compiles("f8") + compiles("i1") == 1


def test_the_cache_can_be_moved_deleted_or_in_the_way(compiles, tmp_path, monkeypatch):
    compiles()
    shutil.copytree(tmp_path / "kernels", tmp_path / "copy/kernels", copy_function=shutil.copyfile)
    shutil.rmtree(tmp_path / "kernels")
    assert compiles() == 1
    (file,) = kernels(tmp_path)
    file.unlink(), file.mkdir()
    assert compiles() == 1
    assert kernels(tmp_path) == [file]
    monkeypatch.setenv("TENSORLAB_CACHE", str(tmp_path / "copy"))
    assert compiles() == 0
    monkeypatch.setenv("TENSORLAB_CACHE", __file__)
    assert compiles() == 1


def test_another_toolchain_does_not_share_kernels(compiles, monkeypatch):
    compiles()
    monkeypatch.setattr(jit, "TOOLCHAIN", "another processor")
    assert compiles() == 1


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX permissions")
def test_a_read_only_cache_is_still_read(compiles, tmp_path, missing):
    unprivileged = []
    if os.geteuid() == 0:  # who may write anywhere, until that power is taken away
        setpriv = shutil.which("setpriv") or missing("As root, this needs setpriv.")
        unprivileged = [setpriv, "--bounding-set=-dac_override", "--inh-caps=-dac_override"]
    compiles("f8")
    (file,) = kernels(tmp_path)
    for path in file, file.parent, tmp_path:
        path.chmod(0o555)
    assert run(DOTS, "f8", "i8", before=unprivileged) == "1"
    assert kernels(tmp_path) == [file]


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on the size of files")
def test_a_full_cache_is_left_with_no_half_of_a_file(tmp_path):
    full = """
    import resource
    sys.dont_write_bytecode = True
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
    """
    assert run(full + DOTS, "f8", TENSORLAB_CACHE=tmp_path) == "1"
    assert (tmp_path / "kernels").is_dir() and kernels(tmp_path) == []


def test_four_processes_fill_and_evict_one_cache_at_once(tmp_path):
    dtypes = ["f8", "i8"]
    small = "\n    from tensorlab.runtime import kernel_cache; kernel_cache.MAX_KERNELS = 1"
    children = [
        start(small * (n % 2) + DOTS, *np.roll(dtypes, n // 2), TENSORLAB_CACHE=tmp_path)
        for n in range(4)
    ]
    assert sum(int(finish(child)) for child in children) >= len(dtypes)
    kept = len(kernels(tmp_path))
    assert kept and run(DOTS, *dtypes, TENSORLAB_CACHE=tmp_path) == str(len(dtypes) - kept)


def test_the_disk_keeps_what_was_used_last(tmp_path, monkeypatch):
    monkeypatch.setenv("TENSORLAB_CACHE", str(tmp_path))
    monkeypatch.setattr(cache, "MAX_KERNELS", 8)
    cache.from_disk("favourite", lambda: b"first")
    for number in range(40):
        cache.from_disk(str(number), bytes)
        assert len(kernels(tmp_path)) <= 8
        for file in kernels(tmp_path):
            os.utime(file, (file.stat().st_mtime - 10,) * 2)  # time passes
        assert cache.from_disk("favourite", lambda: b"again") == b"first"


def test_a_kernel_that_nothing_uses_gives_its_memory_back(monkeypatch):
    engines, codegen = [], jit.JITCPUCodegen

    def watched(name):
        engines.append(weakref.ref((made := codegen(name))._engine._ee))
        return made

    monkeypatch.setattr(jit, "JITCPUCodegen", watched)
    source = "def kernel(out, first, last):\n    out[0] = last\n"
    kernel = jit.load(jit.machine_code(source, (np.dtype("f8"),), (False, 0, 0), False))
    gc.collect()
    kernel(out := np.zeros(1), 0, 7)
    assert out == 7 and [engine() is None for engine in engines] == [False]
    del kernel
    gc.collect()
    assert engines[0]() is None


def test_ever_new_specs_and_shapes_do_not_fill_the_memory():
    def alive_after(numbers):
        for n in numbers:
            tl.einsum(f"{chr(0x4E00 + n)}->", np.ones(1))
        gc.collect()
        return sum(type(x) in (Spec, Job) for x in gc.get_objects())

    full = alive_after(range(MAX_CACHED // 2))
    assert alive_after(range(MAX_CACHED // 2, MAX_CACHED)) <= full + 10
    assert compiler.compile_kernel.cache_info().maxsize == compiler.MAX_LOADED
