from pathlib import Path

from tensorlab import ops
from tensorlab.tensor.reference import reference

DOCS = Path(__file__).parents[2] / "docs"


def test_the_reference_is_current_and_complete():
    text = (DOCS / "operators.md").read_text(encoding="utf-8")
    assert text == reference(), "Run: python -m tensorlab.tensor.reference docs/operators.md"
    assert [name for name in ops.__all__ if f"| `{name}(" not in text] == []
