"""The tables of the API reference that are made from the code, as Markdown."""

import inspect
from collections.abc import Callable, Iterable, Sequence

import typer

from tensorlab.ir.operators import OPERATORS
from tensorlab.shell.cli import app
from tensorlab.shell.commands import GROUPS, Command
from tensorlab.tensor.namespace import FAMILIES


def operators(family: str) -> str:
    heads = ["Call", "Result", *["Gradient"] * (family == "Elementwise")]
    rows = (
        [f"`{name}{_signature(function)}`", inspect.getdoc(function) or "", _gradient(name)]
        for name, function in FAMILIES[family].items()
    )
    return _table(heads, (row[: len(heads)] for row in rows))


def repl_commands() -> str:
    return "\n".join(
        f"### To {aim}\n\n{''.join(map(_command, group))}" for aim, group in GROUPS.items()
    )


def command_line() -> str:
    """What `tensorlab COMMAND --help` prints, for each command."""
    parts = []
    for name, command in typer.main.get_group(app).commands.items():
        context = command.context_class(command, info_name=f"tensorlab {name}", terminal_width=76)
        parts.append(f"### tensorlab {name}\n\n```text\n{command.get_help(context)}\n```\n")
    return "\n".join(parts)


def _table(heads: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = (heads, ["---"] * len(heads), *rows)
    cells = ([" ".join(x.split()).replace("|", r"\|") for x in line] for line in lines)
    return "".join(f"| {' | '.join(line)} |\n" for line in cells)


def _command(command: Command) -> str:
    usage = f"{command.name} {command.arguments}".strip()
    examples = "".join(f"  {x}\n" for x in command.examples)
    block = f"  ```\n{examples}  ```\n" if examples else ""
    return f"`{usage}`\n: {command.description}\n{block}\n"


def _signature(function: Callable[..., object]) -> str:
    parameters = inspect.signature(function).parameters.values()
    bare = inspect.Signature([x.replace(annotation=x.empty) for x in parameters])
    return str(bare).replace(", /", "").replace("<class 'float'>", "float")


def _gradient(name: str) -> str:
    if name not in OPERATORS:
        return "by the chain rule"
    row = OPERATORS[name]
    text = ", ".join(f"`{x}`" if x else "0" for x in row.derivatives) or "0"
    return text + "".join(f"; if complex, `{x}`" for x in row.complex_derivatives)
