"""The REPL, typed at through a real pseudo-terminal."""

import pytest

from tensorlab.explore.gallery import GALLERY
from tests.shell.terminal import Terminal

UP, TAB, CTRL_C, CTRL_D = "\x1b[A", "\t", "\x03", "\x04"


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    terminal = Terminal(tmp_path_factory.mktemp("ipython"))
    yield terminal
    terminal.close()


@pytest.fixture
def terminal(running):
    running.type(CTRL_C)
    running.enter("pass")
    return running


def test_the_newcomers_path(terminal):
    screen = terminal.enter("bij,bjk->bik")
    assert "C[1,1,2] = 17×23 + 18×28 + 19×33 + 20×38 = 2282" in screen
    typed, formula = terminal.colours("bij,bjk->bik"), terminal.colours("C[b,i,k] = A[b,i,j]")
    colour = dict(zip("bijk", typed[:3] + typed[6:7], strict=True))
    assert len({*colour.values(), "default"}) == 5
    assert formula[2:7:2] == [colour[label] for label in "bik"]
    assert terminal.colours("for j in")[4] == colour["j"]
    terminal.enter("grad B")
    assert terminal.colours("dB[b,j,k]")[3:8:2] == [colour[label] for label in "bjk"]
    assert "@cuda.jit" in terminal.enter("cuda")
    assert "Ran on python" in terminal.enter("run python")


def test_a_program_is_pasted_continued_and_edited(terminal):
    block = "u = np.array([1.0, 2])\n# twice\nv[n] := 2 * u[n]\n    + 1\nw[n] = v[n] * u[n]"
    terminal.enter(f"\x1b[200~{block}\x1b[201~")
    terminal.type("\x0cz[n,m] = w[n] * exp(v[m])")
    terminal.wait("z has shape (2, 2)")
    colours = terminal.colours("z[n,m] = w[n] * exp(v[m])")
    assert colours[2] == colours[11] != colours[4] == colours[22] != colours[0]
    terminal.type(CTRL_C)
    terminal.enter("total := w[n] -\r1")
    assert "\n12.0\n" in terminal.enter("print(total)")
    terminal.enter("u[0] = 0")
    terminal.type("\x0cedit\r")
    terminal.wait(lambda: "... total := w[n] -" in terminal.text)
    terminal.type("\r")
    terminal.wait(terminal.at_prompt)
    assert "9.0 [1. 5.]" in terminal.enter("print(total, v)")


def test_first_screens_fit_a_terminal_of_24_lines(tmp_path):
    terminal = Terminal(tmp_path, rows=24)
    screen = terminal.enter("bij,bjk->bik")
    assert all(x in screen for x in ("tl> bij", "for j in range(4)", "13 14 15 16", "= 2282"))
    assert "[unpaired-labels]" in terminal.enter("bqd,bke->bqk")
    for line in ("help", "examples", *(f"examples {n + 1}" for n in range(len(GALLERY))), "grad 0"):
        assert terminal.enter(line).startswith(f"tl> {line}\n")
    terminal.close()


@pytest.mark.parametrize("line", ["ij jk ik", "ij,jk ik", "ij, jk - ik", "ij;jk;ik", "ij,jk>ik"])
def test_a_spec_without_its_commas_or_arrow_is_taught(terminal, line):
    assert "Did you mean  ij,jk->ik" in terminal.enter(line)


def test_a_made_up_operand_is_not_taken_for_a_variable(terminal):
    terminal.enter("ij,jk->ik")
    assert "only made A up" in terminal.enter("A @ B")


def test_the_bottom_line_follows_every_key(terminal):
    terminal.enter("w = np.ones((5, 3))")
    for keys, shown in [
        ("bi,io->b", "C has shape (2,)"),
        ("o", "C has shape (2, 4)"),
        (" 2x3", "2 operands"),
        (" w", "Did you mean bi,oi->bo"),
        (".T", "C has shape (2, 5)"),
    ]:
        terminal.type(keys)
        terminal.wait(lambda shown=shown: shown in terminal.bottom)


def test_tab_completes_commands_their_arguments_and_python(terminal):
    terminal.enter("weights = np.eye(2)")
    for keys, line in [
        ("equiv", "equivalents"),
        ("run pyt", "run python"),
        ("ii-> weig", "ii-> weights"),
        ("weights.transp", "weights.transpose"),
    ]:
        terminal.enter("ij->i")
        terminal.type(keys + TAB)
        terminal.wait(lambda line=line: terminal.lines[terminal.screen.cursor.y] == f"tl> {line}")
        terminal.type(CTRL_C + CTRL_C)


def test_errors_and_ctrl_c_keep_the_variables(terminal):
    terminal.enter("kept = 6 * 7")
    assert "error: " in terminal.enter("ij,jk->ik( 2x3")
    assert "error: ZeroDivisionError" in terminal.enter("kept / 0")
    assert "----> 1 kept / 0" in terminal.enter("%tb")
    terminal.enter("ij,jk->ik 900x900 900x900")
    terminal.type("print('started'.upper()); _.run('python')\r")
    terminal.wait("STARTED")
    terminal.type(CTRL_C)
    terminal.wait("Interrupted")
    terminal.wait(terminal.at_prompt)
    assert "\n42\n" in terminal.enter("kept")


def test_a_long_run_shows_progress_and_stops_at_ctrl_c(terminal):
    terminal.enter("ones = np.broadcast_to(1.0, (2000, 10**6))")
    terminal.enter("ij,kj->ik ones ones")
    terminal.type("run cpu\r")
    terminal.wait("Running")
    terminal.type(CTRL_C)
    terminal.wait("Interrupted")
    terminal.wait(terminal.at_prompt)
    assert "(2000, 1000000)" in terminal.enter("ones.shape")


def test_pasted_lines_can_mix_python_and_specs(terminal):
    pasted = "v = np.arange(3)\nfor n in range(2):\n    v = v * 2\ni,i-> v v\ncell"
    assert "0×0 + 4×4 + 8×8 = 80" in terminal.enter(f"\x1b[200~{pasted}\x1b[201~")


def test_a_block_of_python_takes_several_lines(terminal):
    terminal.enter("def cube(x) -> int:\rreturn x ** 3\r")
    assert "\n8\n" in terminal.enter("cube(2)")


def test_history_outlasts_the_session_and_no_color_is_obeyed(tmp_path):
    first = Terminal(tmp_path, NO_COLOR="1")
    assert "[17 18 19 20]" in first.enter("bij,bjk->bik")
    cells = [cell for row in first.screen.buffer.values() for cell in row.values()]
    assert {colour for cell in cells for colour in (cell.fg, cell.bg)} == {"default"}
    first.type(CTRL_D)
    assert first.child.wait() == 0

    second = Terminal(tmp_path, TERM="xterm", COLORTERM="")
    second.type(UP)
    second.wait(lambda: "tl> bij,bjk->bik" in second.text and "shape" in second.bottom)
    assert len(set(second.colours("tl> bij,bjk")[4:])) == 5  # four indices and the comma
    second.close()
