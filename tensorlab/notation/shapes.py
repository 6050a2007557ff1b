"""Shapes as people type and paste them: `2x3`, `2,3`, `(2, 3)`, `torch.Size([2, 3])`."""

import re
import unicodedata

from tensorlab.common.errors import TensorlabError
from tensorlab.notation.text import clean

_WRAPPER = re.compile(r"(?:torch\s*\.\s*)?size\s*\(\s*(\[[^()\[\]]*\])\s*\)", re.IGNORECASE)
_SIZE = r"[0-9]{1,18}(?![0-9])"
_CROSSED = rf"{_SIZE}(?: ?[xX*] ?{_SIZE})+"
_LISTED = rf"{_SIZE}(?:, ?{_SIZE}| , ?{_SIZE})*(?: ?,)?"
_INSIDE = rf" ?(?:{_CROSSED}|{_LISTED}|{_SIZE}(?: {_SIZE})+)? ?"
# Outside brackets, a comma that comes before another kind of shape only separates the two.
_BARE = rf"{_CROSSED}|{_SIZE}(?: ?, ?{_SIZE}(?! ?[xX*]))*"
_SHAPE = re.compile(rf"(\({_INSIDE}\)|\[{_INSIDE}\]|(?:{_BARE})(?![\w.*-]))[ ,;]*")


def parse_shapes(text: str) -> list[tuple[int, ...]]:
    """Every shape in the text, in order. `()` is the shape of a scalar."""
    text = clean(_WRAPPER.sub(r"\1", unicodedata.normalize("NFKC", text)))
    shapes, position = [], 0
    while position < len(text):
        found = _SHAPE.match(text, position)
        if found is None:
            word = text[position:].split()[0]
            message = "This is not a shape. Write whole numbers, as in 2x3 or (2, 3)."
            raise TensorlabError(message, text, [(position, position + len(word))])
        shapes.append(tuple(map(int, re.findall("[0-9]+", found[1]))))
        position = found.end()
    return shapes


def parse_shape(text: str) -> tuple[int, ...]:
    """One shape. Where only one is expected, spaces can separate its sizes too."""
    shapes = parse_shapes(text)
    if len(shapes) == 1:
        return shapes[0]
    if shapes and all(len(shape) == 1 for shape in shapes):
        return sum(shapes, ())
    raise TensorlabError(f"Expected one shape, such as 2x3, or () for a scalar, but got {text!r}.")
