"""One colour for each index, the same in the terminal, the browser and figures."""

from collections.abc import Iterable

# After Okabe and Ito's palette for colour-blind readers, darkened or lightened to read as text.
ON_LIGHT = ("#0072b2", "#c85400", "#00855f", "#b0479a", "#8a6d00", "#5b4fc9", "#007f8f", "#b3263e")
ON_DARK = ("#56b4e9", "#ff9147", "#35c99a", "#e793cf", "#e0c341", "#a9a0ff", "#4fd3e0", "#ff8093")


def colour_numbers(labels: Iterable[str]) -> dict[str, int]:
    """Each label's place in the palette. Pass the labels in order of first appearance."""
    return {label: place % len(ON_LIGHT) for place, label in enumerate(labels)}
