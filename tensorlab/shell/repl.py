"""The REPL: IPython, taking bare specs and commands beside Python. Piped input is a script."""

import errno
import gc
import os
import sys
import warnings
from collections.abc import Iterator
from typing import Any, cast

import numpy as np
from IPython.core.displayhook import DisplayHook
from IPython.core.interactiveshell import ExecutionResult
from IPython.paths import get_ipython_dir
from IPython.terminal.interactiveshell import TerminalInteractiveShell
from rich.console import Console
from traitlets.config import Config

import tensorlab
from tensorlab.common.errors import TensorlabError
from tensorlab.display.terminal.problems import error_view
from tensorlab.display.terminal.screen import Screen
from tensorlab.shell.advice import explained
from tensorlab.shell.code_commands import opens_a_block
from tensorlab.shell.lines import cells, command_line, is_program_text, is_unfinished
from tensorlab.shell.magics import register
from tensorlab.shell.prompt import Marks, Prompt, welcome
from tensorlab.shell.session import Session

INTERRUPTED = 130  # the exit status after Ctrl-C


class ValueHook(DisplayHook):
    """Shows a line's value with no `Out[1]:`, and in colour if it knows how."""

    def write_output_prompt(self) -> None:
        pass

    def compute_format_data(self, result: object) -> tuple[dict[str, str], dict[str, object]]:
        if not hasattr(type(result), "__rich__"):
            return super().compute_format_data(result)
        console = cast(Repl, self.shell).session.console
        with console.capture() as drawn:
            console.print(result, crop=False)
        return {"text/plain": drawn.get().rstrip("\n")}, {}

    def write_format_data(self, format_dict: dict[str, str], md_dict: object = None) -> None:
        print(format_dict.get("text/plain", ""))


class Repl(TerminalInteractiveShell):
    session: Session
    prompt: Prompt
    line_number: int | None = None  # in a script
    statement = ""  # the one that is running
    status = 0

    def init_prompt_toolkit_cli(self) -> None:
        self.session = Session(self.user_ns)
        self.prompt = Prompt(self.session)
        self.true_color = self.session.console.color_system == "truecolor"
        super().init_prompt_toolkit_cli()
        if self.pt_app:
            self.session.offer = self.set_next_input
            self.prompt.install(self.pt_app)

    def _extra_prompt_options(self) -> dict[str, Any]:
        return self.prompt.options(super()._extra_prompt_options())

    def check_complete(self, code: str) -> tuple[str, str]:
        *_, (_, last) = (0, ""), *self._cells(code)
        first, newline, block = last.partition("\n")
        if opens_a_block(first) and self._command(first):
            if newline and not code.rpartition("\n")[2].strip():
                return "complete", ""
            return "incomplete", "    " * first.endswith(":") if not block else _indent(block)
        if self._is_program(last):
            waits = is_unfinished(last) and bool(code.rpartition("\n")[2].strip())
            return ("incomplete", "    ") if waits else ("complete", "")
        if "\n" not in last.strip() and self._command(last):
            return "complete", ""
        return super().check_complete(code)

    def transform_cell(self, raw_cell: str) -> str:
        if line := self._command(raw_cell):
            return f"get_ipython().run_line_magic('tl', {line!r})\n"
        return super().transform_cell(raw_cell)

    def run_cell(self, raw_cell: str, *args: Any, **kwargs: Any) -> ExecutionResult:
        """Pasted lines that mix specs and Python run one by one, up to the first that fails."""
        parts = (text for _, text in self._cells(raw_cell, blocks=True))
        mixed = "%%" not in raw_cell and any(self._command(x) for _, x in self._cells(raw_cell))
        for statement in parts if mixed else [raw_cell]:
            self.statement = statement
            if not (result := super().run_cell(statement, *args, **kwargs)).success:
                break
        return result

    def run_script(self, script: str) -> int:
        commands = 0
        for number, statement in self._cells(script):
            self.line_number = number
            if self._command(statement) and (commands := commands + 1) > 1:
                print()  # with no prompt between them, two screens would run together
            result = self.run_cell(statement, store_history=True)
            if not self.keep_running:
                return self.status
            if not result.success:
                return INTERRUPTED if isinstance(result.error_in_exec, KeyboardInterrupt) else 1
        return 0

    def showtraceback(self, exc_tuple: Any = None, *args: Any, **kwargs: Any) -> None:
        """A mistake gets its message alone. `%tb` calls this later, and gets the traceback."""
        if exc_tuple is None and sys.exception() is None:
            return super().showtraceback(None, *args, **kwargs)
        _, error, traceback = self._get_exc_info(exc_tuple)
        if isinstance(error, SystemExit):
            return self._leave(error.code)
        if _broken_pipe(error) and self.line_number and _reader_has_left():
            return self._leave(1)
        if isinstance(error, KeyboardInterrupt):
            kept = "" if self.line_number else " Your variables are kept."
            error = TensorlabError(f"Interrupted.{kept}")
        elif not isinstance(error, TensorlabError):
            deep = traceback and traceback.tb_next and traceback.tb_next.tb_next
            tail = "%tb shows where." if deep and not self.line_number else ""
            error = explained(error, self.statement.strip(), self.session, tail)
        sys.stdout.flush()
        Console(stderr=True).print(Screen(error_view, error, self.line_number), crop=False)
        return None

    def showsyntaxerror(self, *args: Any, **kwargs: Any) -> None:
        self.showtraceback()

    def _leave(self, code: object) -> None:
        if not isinstance(code, int | None):
            print(code, file=sys.stderr)
        self.status = code if isinstance(code, int) else int(code is not None)
        self.ask_exit()

    def _is_complete(self, code: str) -> bool:
        if self._command(code):
            return True
        return super().check_complete(code)[0] != "incomplete"

    def _command(self, code: str) -> str | None:
        return command_line(code, self.user_ns, self.session.chain.written)

    def _is_program(self, code: str) -> bool:
        return is_program_text(code, self.user_ns, self.session.chain.written)

    def _cells(self, code: str, blocks: bool = False) -> Iterator[tuple[int, str]]:
        return cells(code, self._is_complete, self._is_program, blocks)


def repl() -> int:
    """Run until the user leaves or the script ends, and return the exit status."""
    interactive = sys.stdin.isatty()
    script = "" if interactive else _piped_text()
    shell = Repl.instance(config=_config(interactive), displayhook_class=ValueHook)
    shell.push({"np": np, "tl": tensorlab}, interactive=False)
    register(shell, shell.session)
    warnings.filterwarnings("ignore", "To exit: use")  # here, sys.exit does exit
    sys.path.insert(0, "")
    gc.freeze()  # or each collection, and leaving, would walk through all that was imported
    if not interactive:
        return shell.run_script(script)
    shell.session.draw(welcome, None)
    shell.mainloop()
    return shell.status


def _indent(code: str) -> str:
    """For the line after this code."""
    last = code.rpartition("\n")[2]
    return last[: len(last) - len(last.lstrip())] + "    " * last.rstrip().endswith(":")


def _broken_pipe(error: object) -> bool:
    """Windows reports one as an invalid argument."""
    return isinstance(error, OSError) and error.errno in (errno.EPIPE, errno.EINVAL)


def _reader_has_left() -> bool:
    """As after `tensorlab < lesson.txt | head`. What is still to be printed then goes nowhere."""
    try:
        print(flush=True)
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return True
    return False


def _piped_text() -> str:
    try:
        return sys.stdin.buffer.read().decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise TensorlabError(f"Line {line} of the script is not UTF-8. Save it as UTF-8.") from None


def _config(interactive: bool) -> Config:
    config, console = Config(), Console()
    config.HistoryManager.enabled = interactive
    config.HistoryManager.hist_file = (
        os.path.join(get_ipython_dir(), "tensorlab.sqlite") if interactive else ":memory:"
    )
    shell = config.TerminalInteractiveShell
    shell.simple_prompt = not interactive or not console.is_terminal or console.is_dumb_terminal
    shell.colors = "nocolor" if console.no_color or not console.color_system else "neutral"
    shell.prompts_class = Marks
    shell.confirm_exit = shell.term_title = False
    return config
