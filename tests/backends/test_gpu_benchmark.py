"""Time on a GPU is scarce, so the command that uses it is rehearsed."""

import pytest


@pytest.mark.filterwarnings("ignore::tensorlab.TensorlabWarning")
def test_a_case_of_every_kind_is_checked_and_timed(torch, stand_in, peer, monkeypatch, capsys):
    gpu = peer("benchmarks.gpu")
    monkeypatch.setattr(torch, "compile", lambda code, backend: code)  # which takes seconds
    monkeypatch.setattr(torch.compiler, "reset", lambda: None)
    monkeypatch.setattr(gpu, "BATCH_MILLISECONDS", 1e-6)
    rows = {row.make.func.__name__: row for row in gpu.rows([], 0, 2, tiny=True)}
    done = [(row, gpu.prepare(row) and gpu.race(rehearsal=True)) for row in rows.values()]
    assert all(len(times) > 1 for _, times in done)
    gpu.summarise(done)
    assert "cannot run" not in capsys.readouterr().out
