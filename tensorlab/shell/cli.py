"""The `tensorlab` command."""

import io
import json
import runpy
import sys
from pathlib import Path
from typing import Annotated

import numpy as np
import typer
from rich.console import Console

from tensorlab.api.explanation import Explanation
from tensorlab.common.errors import TensorlabError
from tensorlab.common.files import atomic_write
from tensorlab.display.terminal.problems import error_view
from tensorlab.display.terminal.screen import Screen
from tensorlab.display.terminal.summary import warnings_view
from tensorlab.explain.facts import to_dict
from tensorlab.notation.request import is_setting, read_options
from tensorlab.runtime import toolchain
from tensorlab.shell import execution
from tensorlab.shell.arguments import arrays_and_shapes, operation_of_arguments, spec_text
from tensorlab.shell.array_files import (
    MARKS,
    array_kind,
    check_output,
    input_files,
    read_arrays,
    write_array,
)
from tensorlab.shell.commands import execute
from tensorlab.shell.session import Session

app = typer.Typer(
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
Spec = Annotated[str, typer.Argument(help="A spec or a program, in quotes, or its .tl file.")]
Operands = Annotated[
    list[str] | None,
    typer.Argument(help="Shapes (2x3), .npy or .npz files, and settings (h=8, reduce=max)."),
]


@app.callback(invoke_without_command=True)
def start(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Learn, teach and debug einsum. With no command, the REPL; piped input runs as a script."""
    if version:
        print(f"tensorlab {toolchain.version('tensorlab')}")
        raise typer.Exit
    if context.invoked_subcommand is None:
        from tensorlab.shell.repl import repl

        raise typer.Exit(repl())


@app.command()
def explain(
    spec: Spec,
    operands: Operands = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the facts as JSON.")] = False,
    html: Annotated[Path | None, typer.Option(help="Write the workbench as one page.")] = None,
    show: Annotated[
        list[str] | None,
        typer.Option(
            "--show", "-s", help="A REPL command, such as grad or 'code cpu'. Repeatable."
        ),
    ] = None,
) -> None:
    """Explain a spec or a program, on shapes, on files or on small made-up operands."""
    if as_json and show:
        raise TensorlabError("--json prints nothing but JSON, so it cannot go with --show.")
    session = _session(spec, operands, Console(stderr=as_json))
    if html:
        execution.html(session, str(html))
    if as_json:
        print(json.dumps(to_dict(session.operation), indent=2, allow_nan=False))
    for number, line in enumerate(show or ([] if as_json or html else ["einsum"])):
        print(end="\n" * bool(number))
        _print(session, execute(session, line))


@app.command()
def run(
    spec: Spec,
    operands: Annotated[
        list[str] | None,
        typer.Argument(help="FILE.npy, FILE.npz, FILE.npz:NAME, NAME=FILE.npy and settings (h=8)."),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="Save as .npy or .npz instead of printing."),
    ] = None,
    backend: Annotated[str, typer.Option(help="auto, python, cpu, cuda or cudasim.")] = "",
) -> None:
    """Compute a spec or a program on arrays from files."""
    session = _session(spec, operands, Console(stderr=True), shapes_allowed=False)
    if output:
        check_output(output, array_kind(output), session.inputs)
    session.show(warnings_view)
    result = np.asarray(execution.run(session, backend))
    if output:
        write_array(output, session.operation.program.result.name, result)
        session.say(f"Wrote {output}: shape {result.shape}, {result.dtype}.")
    else:
        print(np.array2string(result, threshold=sys.maxsize, floatmode="unique"))


@app.command()
def code(
    spec: Spec,
    operands: Operands = None,
    backend: Annotated[str, typer.Option(help="python, cpu, cuda or cudasim.")] = "python",
    rung: Annotated[str | None, typer.Option(help="A step of the CUDA ladder.")] = None,
) -> None:
    """Print the source that a backend runs for a spec or a program."""
    operation = operation_of_arguments(spec, operands or [], shapes_allowed=True)
    print(Explanation(operation).code(backend, rung).rstrip("\n"))


@app.command()
def lift(
    source: Annotated[str, typer.Argument(help="Python, in quotes, or its .py file. It is run.")],
    variables: Annotated[
        list[str] | None,
        typer.Argument(help="What it does not define: A=2x3, n=5, A=FILE.npy or FILE.npz."),
    ] = None,
    show: Annotated[
        list[str] | None,
        typer.Option("--show", "-s", help="A REPL command, such as lines or grad. Repeatable."),
    ] = None,
) -> None:
    """Write NumPy or PyTorch code, or plain loops, as index notation."""
    files = [x for x in variables or () if ".np" in x]
    arrays = {name: x for file in files for name, x in read_arrays(file)}
    session = Session({**arrays}, inputs=input_files([source, *files]))
    code, shapes = source, " ".join(x for x in variables or () if x not in files)
    lifted = execute(
        session, f"lift {code} {shapes}" if code.endswith(".py") else f"lift {shapes}\n{code}"
    )
    for number, value in enumerate([lifted] if not show else (execute(session, x) for x in show)):
        print(end="\n" * bool(number))
        _print(session, value)


@app.command()
def compare(
    first: Spec,
    second: Spec,
    operands: Operands = None,
) -> None:
    """Say whether two specs or programs compute the same. The status is 1 if they do not."""
    from tensorlab.api.compare import compare

    settings = [x for x in operands or () if is_setting(x) and ".np" not in x]
    given = _arrays_or_shapes([x for x in operands or () if x not in settings])
    outcome = compare(spec_text(first), spec_text(second), *given, **read_options(settings))
    _print(Session(), outcome)
    raise typer.Exit(0 if outcome else 1)


@app.command()
def find(
    operands: Annotated[list[str], typer.Argument(help="Shapes (2x3), or .npy or .npz files.")],
    result: Annotated[str, typer.Option(help="The shape or the file that they should give.")],
) -> None:
    """List the specs that turn the operands into the result. The status is 1 if there is none."""
    from tensorlab.api.find import find

    wanted, *more = _arrays_or_shapes([result])
    if more:
        raise TensorlabError(f"{result} has several arrays. Choose one, as in {result}:NAME.")
    found = find(*_arrays_or_shapes(operands), result=wanted)
    _print(Session(), found)
    raise typer.Exit(0 if found else 1)


@app.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True})
def lab(
    context: typer.Context,
    folder: Annotated[Path | None, typer.Option(help="Where your notebooks are kept.")] = None,
) -> None:
    """Open JupyterLab on your own copy of the notebooks. Other arguments go to JupyterLab."""
    from tensorlab.shell.jupyter import launch

    raise typer.Exit(launch(folder, context.args))


@app.command()
def course(folder: Annotated[Path, typer.Argument(help="Where to put the notebooks.")]) -> None:
    """Copy the course's notebooks, for a Jupyter that is running already. None is replaced."""
    from tensorlab.shell.jupyter import copy_notebooks

    print(*copy_notebooks(folder.expanduser()), sep="\n")


@app.command()
def export(
    folder: Annotated[Path, typer.Argument(help="Where to write the pages.")],
    notebooks: Annotated[
        list[Path] | None, typer.Argument(help="Notebooks of your own, in place of the course.")
    ] = None,
    live: Annotated[
        bool,
        typer.Option(
            "--live",
            help="Add the playground, and a Python that runs in the browser for the labs and "
            "exercises. Building it needs Node.js, and a network the first time.",
        ),
    ] = False,
) -> None:
    """Run the course, and write it as web pages that need no kernel and no network."""
    from tensorlab.shell import jupyter

    jupyter.require("nbconvert")
    jupyter.require("math_core")
    from tensorlab.course.export import export

    export(folder, notebooks or jupyter.course(), live)


@app.command()
def gradebook(
    files: Annotated[list[Path], typer.Argument(help="Students' progress files, or their folder.")],
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="Save as .csv, a column for each exercise."),
    ] = None,
    exercises: Annotated[
        list[Path] | None,
        typer.Option(help="A .py file that adds exercises of your own. It is run. Repeatable."),
    ] = None,
) -> None:
    """Mark the progress files that a class has handed in, and show them as one table."""
    from tensorlab.course.marks import marks

    if output:
        check_output(output, MARKS, files)
    for path in exercises or ():
        if not path.is_file():
            raise TensorlabError(f"There is no file {path}.")
        runpy.run_path(str(path))
    _print(Session(), table := marks(files))
    if output:
        with atomic_write(output) as file:
            file.write(table.to_csv().encode("utf-8-sig", "replace"))  # as Excel needs it
        print(f"\nWrote {output}.")


@app.command("doctor")
def check_up() -> None:
    """Show versions, usable backends, and how to get the others."""
    execute(Session(), "doctor")


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # not every encoding has × and …
    try:
        app(prog_name="tensorlab")
    except (TensorlabError, MemoryError) as error:
        mistake = (
            error
            if isinstance(error, TensorlabError)
            else TensorlabError(f"Out of memory. {error}")
        )
        Console(stderr=True).print(Screen(error_view, mistake), crop=False)
        sys.exit(1)


def _session(
    spec: str, operands: list[str] | None, console: Console, shapes_allowed: bool = True
) -> Session:
    operation = operation_of_arguments(spec, operands or [], shapes_allowed)
    return Session(
        current=operation, console=console, inputs=input_files([spec, *(operands or ())])
    )


def _arrays_or_shapes(arguments: list[str]) -> list[object]:
    return [x for _, x in arrays_and_shapes(arguments)]


def _print(session: Session, value: object) -> None:
    if hasattr(value, "__rich__"):
        session.console.print(value, crop=False)
    elif value is not None:
        print(value)
