"""The einsum or einops call in code that was pasted from a program. Nothing in it is run."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from tensorlab.common.errors import TensorlabError
from tensorlab.notation.expressions import Unknown, Variables, parsed, value_of
from tensorlab.notation.sublists import from_sublists
from tensorlab.notation.text import MAX_LENGTH

_EINSUM = r"\w*einsum\w*|contract(?:_path|_expression)?"
_EINOPS = r"[Rr]earrange|[Rr]educe|[Rr]epeat"
_STRING = r"""'''.*?'''|\"\"\".*?\"\"\"|'[^'\n]*'|"[^"\n]*\""""
_STRING_OR_COMMENT = re.compile(rf"{_STRING}|(#[^\n]*)", re.DOTALL)
_OPENING = re.compile(rf"(?<![\w.])([\w.]*\.)?({_EINSUM}|{_EINOPS})\s*\(")
_TARGET = re.compile(r"\s*(?:return\b|([\w.]+)\s*(?::[^=]+)?=)?\s*")
_READS_LETTERS = re.compile(r"(np|numpy|jnp|jax|torch|tf|cp|oe|opt_einsum)\.")
_PLAIN = str.maketrans("‘’“”，（）\u00a0\u3000\ufeff\u200b", "''\"\",()    ")
MOST_CALLS = 20  # that are looked at in one text


@dataclass(frozen=True)
class PastedCall:
    spec: str
    operand_sources: tuple[str, ...]  # Python expressions; none for a layer, or for `*arrays`
    options: dict[str, object] = field(default_factory=dict)  # those that are known
    result: str | None = None  # the variable, in `y = einsum(...)`
    size_sources: dict[str, str] = field(default_factory=dict)  # the others: h in `h=self.heads`
    around: str = ""  # the rest of the code, if it does more than assign or return: `… * scale`
    unfinished: bool = False  # the text stops before the call's closing parenthesis
    pattern: str | None = field(default=None, compare=False)  # as written, if `spec` adds ( )


def pasted_call(text: str, variables: Variables | None = None) -> PastedCall | None:
    """The first call whose spec is known. The code around it need not be whole."""
    if len(text) > MAX_LENGTH:
        return None
    code = without_comments(text.translate(_PLAIN))
    code = re.sub(r"(?m)^\s*(>>>|In \[\d+\]:|\.\.\.:?(?= ))", "", code)  # prompts
    for _, (opening, stop, missing) in zip(range(MOST_CALLS), _calls_in(code), strict=False):
        node = parsed(code[opening.start(2) : stop].rstrip("\\ \n") + missing)
        if isinstance(node, ast.Call) and (call := _read(node, opening[1] or "", variables or {})):
            before, after = code[: opening.start()], code[stop:]
            if applied := re.fullmatch(r"\(([\w.]+)\)\s*", after):  # Rearrange("...")(x)
                call, after = replace(call, operand_sources=(applied[1],)), ""
            target = _TARGET.fullmatch(before)
            if target and not after.strip(",; \r\n\t"):
                return replace(call, result=target[1], unfinished=bool(missing))
            around = " ".join(f"{before}…{after}".split())
            return replace(call, around=around, unfinished=bool(missing))
    return None


def refuse_unread_call(text: str) -> None:
    """For a text in which `pasted_call` found nothing, though it begins such a call."""
    bare = _hidden(text.translate(_PLAIN))
    if (opening := _OPENING.search(bare)) and not re.search(r"[-=]>|→", bare):
        raise TensorlabError(
            f"No spec can be read from this call of {opening[2]}. Write the spec out in "
            "quotes, as in einsum('ij,jk->ik', a, b) or rearrange(x, 'h w -> w h')."
        )


def without_comments(code: str) -> str:
    return _STRING_OR_COMMENT.sub(lambda found: "" if found[1] else found[0], code)


def as_words(pattern: str) -> str:
    """An einops pattern, with a word in parentheses if it could otherwise be read as letters."""
    if "(" in pattern or ("..." not in pattern and re.search(r"\w\s+\w", pattern)):
        return pattern
    return re.sub(r"\w\w+", r"(\g<0>)", pattern, count=1)


def _hidden(code: str) -> str:
    """The code with spaces in the place of its strings and comments."""
    return _STRING_OR_COMMENT.sub(lambda found: " " * len(found[0]), code)


def _calls_in(code: str) -> Iterator[tuple[re.Match[str], int, str]]:
    """Where each call opens and stops, and the brackets that would close it if the code ends."""
    bare = _hidden(code)
    for opening in _OPENING.finditer(bare):
        closers, stop = [")"], opening.end()
        while closers and stop < len(bare):
            if bare[stop] in "([{":
                closers.append(")]}"["([{".index(bare[stop])])
            elif bare[stop] in ")]}":
                closers.pop()
            stop += 1
        yield opening, stop, "".join(reversed(closers))


def _read(call: ast.Call, library: str, variables: Variables) -> PastedCall | None:
    def known(node: ast.expr) -> object:
        try:
            return value_of(node, variables)
        except Unknown:
            return None

    keywords = {word.arg or "**": word.value for word in call.keywords}
    arguments = [*call.args, *(keywords.pop(x) for x in ("tensor", "pattern") if x in keywords)]
    place = next((n for n, node in enumerate(arguments) if isinstance(known(node), str)), None)
    spec = "" if place is None else str(known(arguments[place]))
    options: dict[str, object] = {}
    unknown: dict[str, str] = {}
    pattern = None
    if place or re.fullmatch(_EINOPS, ast.unparse(call.func)):  # operands, and then the pattern
        layer = ast.unparse(call.func).istitle()
        if place is None or "->" not in spec or not (place or layer):
            return None
        pattern = None if as_words(spec) == spec else spec
        spec, operands = as_words(spec), arguments[:place]
        if node := keywords.pop("reduction", next(iter(arguments[place + 1 :]), None)):
            options["reduce"] = known(node) if isinstance(known(node), str) else ast.unparse(node)
        sizes = {label: known(node) for label, node in keywords.items()}
        unknown = {x: ast.unparse(keywords[x]) for x, size in sizes.items() if size is None}
        sizes |= more if isinstance(more := sizes.pop("**", None), dict) else {}
        if sizes := {label: size for label, size in sizes.items() if size is not None}:
            options["sizes"] = sizes
    elif place == 0:
        operands = arguments[1:]
        if len(operands) == 1 and isinstance(operands[0], ast.List | ast.Tuple):
            listed = operands[0].elts  # PyTorch takes its operands as one list too
            literal = all(isinstance(x, ast.Constant | ast.UnaryOp | ast.List) for x in listed)
            operands = operands if literal else listed
        if _READS_LETTERS.match(library) and re.search(r"\w\w \w|\w \w\w", spec):
            spec = spec.replace(" ", "")
        given = {x: known(keywords[x]) for x in ("sizes", "reduce", "combine") if x in keywords}
        options = {name: value for name, value in given.items() if value is not None}
    else:
        last = len(arguments) - 1
        try:
            spec, nodes = from_sublists(
                [known(x) if n % 2 or n == last else x for n, x in enumerate(arguments)]
            )
        except TensorlabError:
            return None
        operands = list(nodes)
    unpacked = any(isinstance(operand, ast.Starred) for operand in operands)
    sources = () if unpacked else tuple(map(ast.unparse, operands))
    return PastedCall(spec, sources, options, size_sources=unknown, pattern=pattern)
