"""What to say when a line fails as Python, but looks as if it was meant for tensorlab."""

import re
from difflib import get_close_matches

from tensorlab.common.errors import TensorlabError
from tensorlab.notation.calls import pasted_call
from tensorlab.shell.commands import COMMANDS
from tensorlab.shell.practice import is_waiting
from tensorlab.shell.prompt_lines import unpunctuated
from tensorlab.shell.session import Session


def explained(error: BaseException, line: str, session: Session, tail: str) -> TensorlabError:
    """The error's message and a line of advice, which is `tail` if there is nothing better."""
    unknown = isinstance(error, NameError | SyntaxError)
    if unknown and (lesson := unpunctuated(line, session.variables)):
        return lesson
    said = error.msg if isinstance(error, SyntaxError) else str(error)
    kind = next(x.__name__ for x in type(error).__mro__ if not x.__name__.startswith("_"))
    lines = [f"{kind}: {said}".rstrip(": "), *getattr(error, "__notes__", ())]
    if pasted_call(line) and not line.startswith("tl."):
        tail = "To have this call explained, put the word einsum before the line."
    elif re.match(r"\w+\[[^\W\d][^=]*\] *[-+]?= .*\w\[[^\W\d]", line) and not unknown:
        tail = "Its labels are variables, so this ran as Python. For index notation, write :=."
    elif unknown:
        tail = _guess(line) or _not_a_variable(error, session) or _way_on(line, session) or tail
    return TensorlabError("\n".join(filter(None, (*lines, tail))))


def _not_a_variable(error: BaseException, session: Session) -> str:
    """The screen after a spec shows A and B, which makes them look as if they existed."""
    if (name := getattr(error, "name", None)) in session.chain.written:
        return (
            f"{name} is a line of the program, and no variable: open {name} shows it. A line "
            "assigns its result if it has := and reads only your own arrays."
        )
    if session.current and session.current.program.result.name == getattr(error, "name", None):
        name = session.current.program.result.name
        return (
            f"The spec only called its result {name}. To keep it, write {name} = before a spec "
            "that is followed by your own arrays, or use run and then _."
        )
    for buffer in session.current.program.inputs if session.current else ():
        if buffer.name == getattr(error, "name", None):
            return (
                f"The spec only made {buffer.name} up. For an array of your own, write "
                f"{buffer.name} = np.ones({buffer.shape}), and name it after a spec."
            )
    return ""


def _guess(line: str) -> str:
    if formula := re.fullmatch(r"(\w+\s*(?:\[[^\]]*\])?)\s*=\s*(\w+\[.*)", line):
        return f"With = the line is Python. As a formula: {formula[1]} := {formula[2]}"
    if not re.fullmatch(r"\w+( \S.*)?", line):
        return ""
    if close := get_close_matches(line.split()[0], COMMANDS, 1, 0.7):
        return f"Did you mean {close[0]}?"
    return ""


def _way_on(line: str, session: Session) -> str:
    if is_waiting(session) and "\n" not in line and " = " not in line:
        return f"To give it as your answer: answer {line}"
    if re.fullmatch("[i-l]{2,4}", line):
        return f"A lone word is Python. To read it as a spec: einsum {line}"
    return "help lists the commands." if re.fullmatch(r"\w+( \w.*)?", line) else ""
