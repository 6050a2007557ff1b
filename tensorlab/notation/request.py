"""Cut a line such as `ij,jk->ik a 3x4 reduce=max` into its spec, operands and options."""

import keyword
import re
from collections.abc import Container, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from tensorlab.common.errors import TensorlabError
from tensorlab.common.syntax import IN_NAME, NAME
from tensorlab.notation.calls import PastedCall, pasted_call, refuse_unread_call, without_comments
from tensorlab.notation.formula import from_subscripts
from tensorlab.notation.program.listing import is_program
from tensorlab.notation.program.syntax import clean_lines, parse_program
from tensorlab.notation.text import clean

QUOTES = "'\"‘’“”„«»`"
_QUOTED = re.compile(rf"\s*[{QUOTES}]([^{QUOTES}]*)[{QUOTES}]?")
_SETTING = re.compile(rf"({IN_NAME}+) ?= ?'?([\w.-]+)'?,?")
_SIZES = re.compile(r"sizes ?= ?\{([^{}]*)\},?")
_SHAPE = re.compile(r"(?:(?:torch\.)?size ?\(|[^\w.])*\d[\d x*,;()\[\].]*|[(\[ \]),]+", re.I)
_ASSIGNED = re.compile(rf"\s*({NAME})\s*:?=\s*(?=[\w.('\"])(?=[^=\[]*(?:->|→|=>))")
_DEFINED = re.compile(rf"\s*({IN_NAME}+)\s*(?:\[[^\]]*\])?\s*:=")
_OPTIONS = ("reduce", "combine", "dtype", "order", "backend", "optimize", "fuse")  # never sizes
_NAME = re.compile(NAME)
_STATEMENT = re.compile(
    rf"\s*(#|{IN_NAME}+\s*[-+]?:?=|[^\s{QUOTES}]*\s*\[|['\"]{{3}})|[^{QUOTES}]*\n."
)
_AFTER_PROGRAM = re.compile(r"(?!.*\[[^\]]*[^\W\d])[\w(\[].*")  # it has no labels in brackets
MOST_CUTS = 40  # to try between a program and the operands after it


@dataclass(frozen=True)
class Request:
    spec: str
    operands: tuple[str, ...] = ()  # each a shape, or Python that gives an array
    options: dict[str, Any] = field(default_factory=dict)
    start: int = 0  # where the spec is in the line
    result: str | None = None  # the variable that the line assigns to
    size_sources: dict[str, str] = field(default_factory=dict)  # Python, as in `h=heads`
    call: PastedCall | None = None  # from other code, whose variables need not exist here


class Word(NamedTuple):
    text: str  # cleaned
    stop: int  # in the line as it was typed


def read_request(line: str, variables: Container[str]) -> Request:
    """A spec or program can be bare or quoted, or be in a call such as `np.einsum("ij->i", a)`."""
    clean(line)  # which refuses a line that is too long
    if call := pasted_call(line, variables if isinstance(variables, Mapping) else None):
        start, sources = max(line.find(call.spec), 0), call.operand_sources
        return Request(
            call.spec, sources, call.options, start, call.result, call.size_sources, call
        )
    if not is_program(line) or "[" not in line:
        refuse_unread_call(line)
    if "\n" not in line.strip() or not is_program(line):  # a program keeps its comments
        line = without_comments(line) if line.lstrip()[:1] != "#" else line
    if formula := from_subscripts(line):
        return Request(formula)
    if assigned := _ASSIGNED.match(line):
        request = read_request(line[assigned.end() :], variables)
        return replace(request, start=request.start + assigned.end(), result=assigned[1])
    whole = _leading_program(line) or _QUOTED.match(line)  # so where it ends is not in doubt
    words = split_words(line[whole.end() :] if whole else line)
    settings = [word for word in words[not whole :] if is_setting(word.text)]
    words = [word for word in words if word not in settings]
    taken = 0 if whole else _spec_length([word.text for word in words], variables)
    spec = whole[1] if whole else line[: words[taken - 1].stop] if words else ""
    operands = split_operands(" ".join(word.text for word in words[taken:]))
    if (operands or settings) and not whole:
        spec = spec.rstrip(",，")
    options = read_options([word.text for word in settings])
    labels = set(_NAME.findall(spec)) | set(spec)
    by_name = {x: options.pop(x) for x in list(options) if x in labels and x not in _OPTIONS}
    defined = None if is_program(spec) else _DEFINED.match(spec)
    start = whole.start(1) if whole else 0
    return Request(spec, operands, options, start, defined and defined[1], by_name)


def followed_by(spec: str, operands: str) -> str:
    """A line with these operands and settings after a spec or a program, in no doubt where."""
    if not operands.strip():
        return clean_lines(spec)
    unquoted = clean_lines(spec).translate(dict.fromkeys(map(ord, QUOTES), "′"))  # in comments
    return f'"{unquoted}" {operands}'


def _leading_program(line: str) -> re.Match[str] | None:
    """The longest program that the line begins with, if only operands and settings follow it.

    Otherwise it is all one program, whose mistake the parser points at.
    """
    if not (_STATEMENT.match(line) and is_program(line)):
        return None
    start = line.rstrip().rfind("\n") + 1
    words, stops = split_words(line[start:]), [len(line)]
    while words[1:] and _can_follow(words.pop().text) and len(stops) < MOST_CUTS:
        stops.append(start + words[-1].stop)
    stop = next((n for n in stops if stops[1:] and parses(line[:n].rstrip(","))), len(line))
    return re.match("(?s)(.*?),?$", line[:stop])


def _can_follow(word: str) -> bool:
    return is_setting(word) or bool(_AFTER_PROGRAM.match(word) and not keyword.iskeyword(word))


def parses(program: str) -> bool:
    try:
        parse_program(clean_lines(program))
    except TensorlabError:
        return False
    return True


def read_options(settings: list[str]) -> dict[str, Any]:
    """`h=8` gives a label its size, and `reduce=max` sets an option of `tl.einsum`."""
    options: dict[str, Any] = {}
    for setting in (one for given in settings for one in _one_by_one(clean(given))):
        if not (found := _SETTING.fullmatch(setting)):
            raise TensorlabError(f"Expected a setting such as i=8 or reduce=max, not {setting!r}.")
        name, value = found.groups()
        if re.fullmatch(r"[0-9][0-9_]{0,20}(?<!_)", value):
            options.setdefault("sizes", {})[name] = int(value.replace("_", ""))
        elif value[0] in "-.0123456789":
            raise TensorlabError(f"The size of {name} is a whole number, 0 or more, not {value}.")
        else:
            options[name] = {"true": True, "false": False}.get(value.lower(), value)
    return options


def is_setting(text: str) -> bool:
    return bool(_SETTING.fullmatch(clean(text)) or _SIZES.fullmatch(clean(text)))


def _one_by_one(setting: str) -> list[str]:
    """`sizes={'h': 8, 'd': 2}`, as the library and its errors write it, is `h=8` and `d=2`."""
    if not (found := _SIZES.fullmatch(setting)):
        return [setting]
    return re.findall(r"[^,]+", re.sub("[' ]", "", found[1]).replace(":", "="))


def is_shape(text: str) -> bool:
    """Whether the text is meant as a shape. It may still be a wrong one."""
    return bool(_SHAPE.fullmatch(text)) and "." not in text.lower().replace("torch.", "")


def split_words(line: str) -> list[Word]:
    """The line cut at spaces, except inside brackets and beside `+`, `*` and `=`."""
    words: list[Word] = []
    depth = 0
    for found in re.finditer(r"\S+", line):
        text = clean(f"({found[0]})")[1:-1]  # the parentheses keep any quotes
        before = words[-1].text if words else ""
        operator = re.match(r"[+*<]|:?=(?!>)", text) or before.endswith(("+", "*", "=", "<"))
        crossed = re.fullmatch(r"[\dxX ]*\d [xX]\d*|[\dxX ]*\d ?[xX] \d[\dxX]*", f"{before} {text}")
        if words and (depth > 0 or operator or crossed):
            words[-1] = Word(f"{before} {text}", found.end())
        elif text:
            words.append(Word(text, found.end()))
        depth += sum(map(text.count, "([{")) - sum(map(text.count, ")]}"))
    return words


def split_operands(text: str) -> tuple[str, ...]:
    """Spaces and commas separate operands, but the commas of `2,3` and `2, 3` do not."""
    operands: list[str] = []
    for word in split_words(text):
        depth, start = 0, 0
        for position, char in enumerate(word.text + ","):
            depth += (char in "([") - (char in ")]")
            if (char in ",;" and depth == 0) or position == len(word.text):
                piece, start = word.text[start : position + 1].strip(), position + 1
                if (
                    piece.rstrip(",;").isdigit()
                    and operands
                    and re.fullmatch(r"[\d,]+,", operands[-1])
                ):
                    operands[-1] += piece
                elif piece.strip(",;"):
                    operands.append(piece)
    return tuple(operand.rstrip(",;") for operand in operands)


def _spec_length(words: list[str], variables: Container[str]) -> int:
    """How many of the words are the spec, and not its operands."""
    if not words or "[" in words[0]:
        return 1  # a formula has an operator at each of its spaces
    rows = any("=>" in word for word in words)
    arrow = next((n for n, word in enumerate(words) if ("=>" if rows else ">") in word), None)
    if arrow is None:
        for n, word in enumerate(words[1:], 1):
            if is_shape(word) or (_root(word) in variables and not words[n - 1].endswith(",")):
                return n
        return len(words)
    last, _, first = words[arrow].rpartition(">")
    left, result = " ".join((*words[:arrow], last)), [first] * bool(first)
    for n, word in enumerate(words[arrow + 1 :], arrow + 1):
        in_row = rows and (result[-1].endswith(",") if result else word.isdigit())
        if not in_row and not _continues_result(word, result, left, variables):
            return n
        result.append(word)
    return len(words)


def _continues_result(word: str, result: list[str], left: str, variables: Container[str]) -> bool:
    """Whether a word after the arrow is part of the result. Quotes round the spec settle doubts."""
    labels, names = set(_NAME.findall(left)), _NAME.findall(word)
    spaced = bool(re.search(r"[\w).] [\w(.]|\(", left))  # so its labels are words
    if is_shape(word):
        vector = re.fullmatch(r"(\w+|\([^()]*\)) ?(,.*|-)", left)  # whose shape is one number
        if word == "()" or not word.isdecimal():
            return spaced and word == "()"
        in_words = spaced or (left.endswith(" -") and "," not in left and bool(result))
        return in_words and (word == "1" or (not vector and (spaced or "..." in left)))
    if re.search(r"\[|\w\(|\w\.\w", word):
        return False  # such as x[0], np.ones(3) or a.T
    of_its_letters = set("".join(names)) <= set(left)
    if not result:
        is_label = set(names) <= labels if spaced else of_its_letters
        return is_label or _root(word) not in variables
    in_words = spaced or (" -" in left and set(_NAME.findall(result[0])) <= labels)
    if _root(word) in variables:
        return in_words and word not in result and set(names) <= labels
    return in_words or of_its_letters


def _root(word: str) -> str:
    """The variable that a word such as `a.T` starts from."""
    return found[0] if (found := _NAME.match(word)) else ""
