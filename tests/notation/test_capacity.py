"""Work that cannot fit in memory is refused before it starts."""

from types import SimpleNamespace

import numpy as np
import pytest

import tensorlab as tl
from tensorlab.runtime import capacity

GIB = 1 << 27  # cells of float64


@pytest.fixture
def shortage(monkeypatch):
    monkeypatch.setattr(capacity, "_rooms", lambda: [(8 << 30, "the computer")])
    return lambda *call, **options: capacity.shortage(
        tl.explain(*call, **options).operation.job.program
    )


def test_the_result_counts_and_operands_that_exist_do_not(shortage):
    assert shortage("i,j->ij", (GIB,), (8,)) is None
    assert "needs 9.0 GiB" in shortage("i,j->ij", (GIB,), (9,))
    assert shortage("ij->i", (GIB, 1000)) is None


def test_an_intermediate_counts(shortage):
    call = "i,j,ij->", (GIB,), (9,), (GIB, 9)
    assert "an intermediate" in shortage(*call, optimize=[(0, 1), (0, 1)])
    assert shortage(*call, optimize=False) is None


def test_intermediates_that_are_never_held_together_are_not_added_up(shortage):
    call = "ia,ab,bc,cd,de->ie", (GIB, 3), *[(3, 3)] * 4
    assert shortage(*call, optimize=[(0, 1), (0, 3), (0, 2), (0, 1)]) is None


def test_made_up_operands_are_refused_before_they_are_made():
    with pytest.raises(tl.TensorlabError, match="an operand, A"):
        tl.explain("ij->", (10**8, 10**8)).run()


def test_a_view_needs_no_memory():
    huge = np.broadcast_to(1.0, (10**7, 10**8))
    assert tl.einsum("ij->ji", huge).shape == (10**8, 10**7)


def test_einsum_refuses_a_result_that_no_computer_holds():
    with pytest.raises(tl.TensorlabError, match="the result"):
        tl.einsum("i,j,k->ijk", *[np.ones(10**6)] * 3)


@pytest.mark.parametrize(
    ("groups", "files", "limits"),
    [
        ("0::/", {"memory.max": "512"}, [512]),
        ("0::/a/b", {"a/b/memory.max": "max", "a/memory.max": "9", "c/memory.max": "1"}, [9]),
        ("5:cpu,cpuacct:/\n4:memory:/docker/1f", {"memory/memory.limit_in_bytes": "7"}, [7]),
        ("0::/", {}, []),
    ],
)
def test_a_containers_limit_is_read_from_either_kind_of_control_group(
    tmp_path, groups, files, limits
):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (files | {"proc/self/cgroup": groups}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert list(capacity.container_limits(tmp_path)) == limits


def test_a_refusal_names_the_container_and_lasts_only_while_memory_is_short(monkeypatch):
    x = np.ones(2500)
    monkeypatch.setattr("psutil.swap_memory", lambda: SimpleNamespace(total=0))
    monkeypatch.setattr(capacity, "container_limits", lambda: [40 << 20])
    with pytest.raises(tl.TensorlabError, match="needs 47 MiB of memory, and the container's"):
        tl.einsum("i,j->ij", x, x)
    monkeypatch.undo()
    assert tl.einsum("i,j->ij", x, x).all()
