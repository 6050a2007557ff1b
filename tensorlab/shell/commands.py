"""The one table of commands behind the REPL, the magics and the command line."""

import difflib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from rich.text import Text

from tensorlab.api.explanation import Explanation
from tensorlab.common.errors import TensorlabError
from tensorlab.display.terminal import addresses, costs, gradients, translations
from tensorlab.display.terminal.screen import Block, Pen, View, quiet
from tensorlab.explain.backward import backward
from tensorlab.runtime.registry import BACKENDS
from tensorlab.shell import code_commands, execution, navigation, practice, program_commands
from tensorlab.shell.doctor import doctor
from tensorlab.shell.session import Session

Action = Callable[[Session, str], object]  # takes the rest of the line, and may give a value


@dataclass(frozen=True)
class Command:
    name: str
    arguments: str
    summary: str
    action: Action
    examples: tuple[str, ...] = ()
    choices: Callable[[Session], Iterable[str]] = lambda _: ()  # what Tab offers after the name
    details: str = ""  # what help says about this command alone

    @property
    def description(self) -> str:
        return f"{self.summary[0].upper()}{self.summary[1:]}. {self.details}".strip()


def execute(session: Session, line: str) -> object:
    name, rest = [*line.split(maxsplit=1), "", ""][:2]
    command = find(name or "help")
    if rest and not command.arguments:
        raise TensorlabError(f"{command.name} takes nothing after it, but got {rest.strip()!r}.")
    session.unchecked = True
    if command.name == "lift":  # whose first line is not like the others
        return command.action(session, line.lstrip()[len(name) :])
    return command.action(session, rest.strip())


def find(name: str) -> Command:
    if name.lower() not in COMMANDS:
        close = difflib.get_close_matches(name.lower(), COMMANDS, 1, 0.7)
        hint = f"Did you mean {close[0]}?" if close else "help lists them."
        raise TensorlabError(f"There is no command {name!r}. {hint}")
    return COMMANDS[name.lower()]


def _grad(session: Session, text: str) -> object:
    """Any command can follow the operand, and then applies to its gradient."""
    operand, rest = [*text.split(maxsplit=1), "", ""][:2]
    if not operand:
        session.show(gradients.gradients_view)
        return None
    if operand in COMMANDS and operand not in _operands(session):
        operand, rest = "0", text
    position = int(operand) if operand.isdecimal() and len(operand) < 9 else operand
    gradient = backward(session.operation, position)
    forward = session.derived_from or session.operation
    aside = replace(session)
    aside.open(gradient)
    aside.derived_from = forward
    if rest:
        value = execute(aside, rest)
        if aside.outer:  # a line of the gradient was opened, and stays open
            session.open_line(aside.opened, gradient)
        return value
    aside.show(gradients.gradient_view, session.operation, f"grad {operand} ")
    return None


def _open(session: Session, text: str) -> object:
    """A command after the line applies to it once. With none, the line stays open until `back`."""
    name, rest = [*text.split(maxsplit=1), "", ""][:2]
    names = program_commands.names(session)
    if not name:
        raise TensorlabError(f"Name a line, as in: open {[*names, 'P'][0]}")
    opened = replace(session, entered=None) if rest else session
    opened.open_line(name)
    return execute(opened, rest) if rest else Explanation(opened.operation)


def _help(session: Session, text: str) -> None:
    if text.lower() in ("", "all"):
        session.draw(_all_help, bool(text))
    else:
        session.draw(_command_help, find(text))


def _all_help(pen: Pen, whole: bool) -> Sequence[Block]:
    """A line for each command, or just their names if the terminal is too low for that."""
    specs = ((pen.spec(spec) + rest, quiet(why)) for spec, rest, why in SPECS)
    top = pen.table(("Type a spec", ""), specs)
    end = pen.wrap(quiet("Anything else is Python, with np and tl imported. Ctrl-D leaves."))
    rows = ((Text.assemble((c.name, "bold"), " ", quiet(c.arguments)), c.summary) for c in TABLE)
    full = [top, pen.table(("Then a command", ""), rows), end]
    names = (
        (f"To {aim}", Text("  ".join(c.name for c in group), "bold"))
        for aim, group in GROUPS.items()
    )
    more = quiet("Then a command. help all describes them, and help grad has examples of one.")
    brief = [top, pen.wrap(more) + pen.table(("", ""), names), end]
    return full if whole else pen.first_that_fits([full, brief])


def _command_help(pen: Pen, command: Command) -> Iterator[Block]:
    usage = Text.assemble((command.name, "bold"), " ", quiet(command.arguments))
    yield [usage, *pen.wrap(command.description)]
    yield [Text(f"  {example}") for example in command.examples]


def _showing(view: View) -> Action:
    return lambda session, _: session.show(view)


def _operands(session: Session) -> list[str]:
    return [buffer.name for buffer in session.operation.program.inputs]


def _backends(session: Session) -> list[str]:
    return [*BACKENDS, *execution.rungs(session)]


SPECS = (
    ("bij,bjk->bik", "", "letters, on small made-up operands"),
    ("ij,jk->ik", " a 3x4", "on your variables, or on shapes"),
    ("t (h d) -> h t", " h=2 reduce=max", "words, with a size and an option"),
    ("C[i,k] := A[i,j] * B[j,k]", "", "a formula"),
    ("y[i] := relu(W[i,0] + c[i])", "", "a program's line; later lines can read y"),
    ("b|h->o; b|i->h => b|i->o", "", "rows of batch, input and output axes"),
    ("", "matmul a b", "an operation by its name"),
    ("", 'torch.einsum("ij->i", x)', "a call pasted from other code"),
)

# fmt: off
_BEGIN = (
    Command("einsum", "[SPEC ...]", "explain a spec, or show the last one again", navigation.einsum,
            ("einsum ii", "einsum ij,jk->ik a b", 'einsum "a b -> b a" a'),
            details="A shape can be 2x3, 2,3, (2, 3), [2, 3] or torch.Size([2, 3]), and () is a "
                    "scalar. Quotes mark the end of the spec. Afterwards, _ is its Explanation."),
    Command("examples", "[NUMBER|WORD]", "list specs from real work, or open one",
            navigation.examples,
            ("examples", "examples 3", "examples attention")),
    Command("sizes", "[i=8 ...|SHAPES]", "show the sizes, or change them", navigation.sizes,
            ("sizes j=1000", "sizes 2x3 3x4"),
            details="Changing them makes the values made up."),
    Command("doctor", "", "versions, and which backends can run", lambda s, _: doctor(s)),
    Command("help", "[COMMAND|all]", "this list, or examples of one command", _help,
            ("help grad", "help all"), lambda _: ("all", *COMMANDS)),
)
_UNDERSTAND = (
    Command("cell", "[POSITION]", "which numbers make one cell of the result", navigation.cell,
            ("cell 1,2", "cell -1,-1"),
            details="In a program it can be a cell of any tensor, as in cell P[1,0] or cell "
                    "dS[1,0]. step goes on from the cell's first term."),
    Command("step", "[COUNT|start|end]", "go through the loops, one term at a time",
            navigation.step,
            ("step", "step 10", "step -1", "step end"), lambda _: ("start", "end")),
    Command("grad", "[OPERAND] [COMMAND]", "the gradients, or one of them in full", _grad,
            ("grad", "grad A", "grad B cuda", "grad 0 run cpu"), _operands),
    Command("words", "", "say it in words, in other code and in LaTeX",
            _showing(translations.words_view)),
    Command("equivalents", "", "NumPy and PyTorch code without einsum",
            _showing(translations.equivalents_view)),
    Command("spellings", "", "the same spec in the other spellings",
            _showing(translations.spellings_view)),
    Command("latex", "", "the formula in LaTeX", _showing(translations.latex_view)),
    Command("html", "FILE", "save the workbench as one page", execution.html,
            ("html matmul.html",)),
)
_PROGRAM = (
    Command("lines", "", "list the program, with the earlier lines it reads",
            program_commands.lines),
    Command("open", "LINE [COMMAND]", "look at one line alone, by name or number", _open,
            ("open P", "open 2", "open P cell 1,0", "open dS"), program_commands.names,
            details="It runs on the true values of its inputs, and can be a line of the backward "
                    "pass. With a command after it, only that command applies to the line."),
    Command("back", "", "return from a line to the whole program", program_commands.back),
    Command("edit", "", "put the program's lines back at the prompt", program_commands.edit),
    Command("save", "FILE", "write the program as text", program_commands.save,
            ("save attention.tl", "grad Q save backward.tl"),
            details="The name ends in .tl, .einsum or .txt."),
    Command("load", "FILE", "enter the program in a file", program_commands.load,
            ("load attention.tl",)),
    Command("forget", "", "start a new chain of lines", program_commands.forget),
)
_FROM_CODE = (
    Command("lift", "[CODE|F ARGS]", "Python as index notation; alone, it waits for a paste",
            code_commands.lift,
            ("lift (a[:, :, None] * b).sum(1)", "lift p @ q.T  p=2x3 q=4x3",
             "lift [sum(a[i] * b[:, 0]) for i in range(2)]"),
            details="It takes a line, a .py file, or a function and its arguments. A function "
                    "alone gets the variables that are named as its parameters. The code is run, "
                    "but assigns none of your variables."),
    Command("compare", "F [G] [ARGS]", "whether two functions or specs agree, and where not",
            code_commands.compare,
            ("compare ab,bc->ac", "compare ij,jk->ik ij,kj->ik 3x3 3x3"),
            details="A side is a function, a .tl file or a spec, in quotes if it has spaces. "
                    "With one side, the other is the last spec."),
    Command("find", "OPERANDS -> RESULT", "the specs that give this result", code_commands.find,
            ("find a b -> (a@b).T", "find 2x3 3x4 -> 2x4")),
)
_RUN = (
    Command("run", "[BACKEND] [RUNG]", "compute on python, cpu, cuda or cudasim", execution.run,
            ("run", "run cpu", "run cudasim shared"), _backends),
    Command("code", "[BACKEND] [RUNG]", "the source that a backend runs", execution.code,
            ("code", "code cpu", "code cuda shared"), _backends),
    Command("cuda", "[RUNG]", "the CUDA source", execution.cuda,
            ("cuda", "cuda cell"), execution.rungs),
    Command("threads", "[RUNG] [POSITION]", "which GPU thread does what, and at what cost",
            execution.threads, ("threads", "threads cell", "threads shared 1,2",
                              "threads kernel 1"), execution.rungs,
            details="Of several kernels, it shows the one with the most terms. It needs no GPU."),
)
_TUNE = (
    Command("time", "[BACKEND]", "time it beside np.einsum, fused and unfused", execution.time,
            ("time", "time python"), lambda _: BACKENDS),
    Command("cost", "", "FLOPs, bytes, and what fusion saves", _showing(costs.cost_view)),
    Command("tile", "[TENSOR] [POSITION]", "what a fused kernel holds at one cell", navigation.tile,
            ("tile", "tile 2,1", "tile P 2,0"), program_commands.names),
    Command("memory", "", "addresses, and how the inner loop walks them",
            _showing(addresses.memory_view)),
    Command("order", "[LABELS]", "put the loops in another order", navigation.order,
            ("order i j k", "order kji", "order best"),
            lambda session: (*session.operation.nest.sizes, "best"),
            details="Name the outermost first. The spec then runs as one nest, and the python "
                    "backend keeps that order. The compiled backends choose their own."),
)
_PRACTISE = (
    Command("exercises", "[reset] [N]", "list the lessons or lesson N, or start again",
            practice.exercises, ("exercises", "exercises 3")),
    Command("exercise", "[NAME|LESSON]", "open an exercise, by default the next", practice.exercise,
            ("exercise", "exercise 5", "exercise diagonal", "exercise next"), practice.names),
    Command("answer", "[ANSWER]", "check an answer, or the last spec", practice.answer,
            ("answer ij->j", "answer (2, 3)", "answer")),
    Command("hint", "", "one more hint for the open exercise", practice.hint),
    Command("solution", "", "a right answer to it, and why", practice.solution),
)
# fmt: on
GROUPS = {
    "begin": _BEGIN,
    "understand": _UNDERSTAND,
    "write programs": _PROGRAM,
    "start from code": _FROM_CODE,
    "run": _RUN,
    "tune": _TUNE,
    "practise": _PRACTISE,
}
TABLE = tuple(command for group in GROUPS.values() for command in group)
COMMANDS: dict[str, Command] = {command.name: command for command in TABLE}
ALIASES = {"explain": "einsum", "gradient": "grad", "example": "examples", "loops": "code"}
ALIASES |= {"flops": "cost", "strides": "memory", "backward": "grad", "gradients": "grad"}
ALIASES |= {"fusion": "cost", "tiles": "tile"}
ALIASES |= {"numpy": "equivalents", "pytorch": "equivalents", "torch": "equivalents"}
COMMANDS |= {alias: COMMANDS[name] for alias, name in ALIASES.items()}
