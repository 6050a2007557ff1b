"""The terminal's colours. One set reads on both dark and light backgrounds."""

from rich.color import Color, blend_rgb
from rich.theme import Theme

from tensorlab.display.model.colouring import ON_DARK, ON_LIGHT

# The nearest of 16 colours would be the same for several indices, so these are chosen instead.
BASIC = ("blue", "red", "green", "magenta", "yellow", "cyan", "bright_magenta", "bright_red")
RED, AMBER = "#e0443e", "#c07a00"
BETWEEN = tuple(
    blend_rgb(Color.parse(light).get_truecolor(), Color.parse(dark).get_truecolor(), 0.4).hex
    for light, dark in zip(ON_LIGHT, ON_DARK, strict=True)
)


def is_basic(colour_system: str | None) -> bool:
    return colour_system in ("standard", "windows")


def theme(colour_system: str | None) -> Theme:
    basic = is_basic(colour_system)
    ink, marker = ("black", "bright_yellow") if basic else ("#1c1c1c", "#ffd787")
    styles = {
        "quiet": "dim",
        "marked": f"{ink} on {marker}",
        "bracket": f"{marker} on {marker}",  # seen only where there is no colour
        "now": f"bold underline {ink} on {marker}",
        "lit": "yellow" if basic else "#e0a010",
        "warning": "bold yellow" if basic else f"bold {AMBER}",
        "error": "bold red" if basic else f"bold {RED}",
        "good": "bold green",
    }
    colours = enumerate(BASIC if basic else BETWEEN)
    return Theme(styles | {f"index{n}": f"bold {colour}" for n, colour in colours})


def prompt_colours(colour_system: str | None) -> dict[str, str]:
    """The same colours in prompt_toolkit's words, for the line that is being typed."""
    if colour_system is None:
        return {}
    if is_basic(colour_system):
        colours = [f"ansi{name.replace('_', '')}" for name in BASIC]
        styles = {"error": "ansired", "warning": "ansiyellow", "hint": "ansibrightblack"}
    else:
        colours, styles = list(BETWEEN), {"error": RED, "warning": AMBER, "hint": "#808080"}
    return styles | {f"index{n}": f"bold {colour}" for n, colour in enumerate(colours)}
