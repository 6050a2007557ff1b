"""What a page asks of its Python. This runs in Pyodide, and widgets/site/python.js calls it."""

import gc
import json
from collections.abc import Callable, Mapping

from tensorlab.display.live.answering import Request, problem_data
from tensorlab.display.live.page_lab import News, PageLab

_labs: dict[int, PageLab] = {}
gc.freeze()  # so that no keystroke waits while the collector walks through the modules


def serve(request: str, post: Callable[[str], None]) -> None:
    """Posts any news, and then a value or an error. All are JSON."""
    action, *args = json.loads(request)
    try:
        if action == "lab":
            _lab(lambda news: post(json.dumps({"news": news})), *args)
            value = None
        else:
            from tensorlab.course.site.grading import grade  # which the playground never needs

            value = grade(*args)
        post(json.dumps({"value": value}))
    except Exception as error:
        post(json.dumps({"error": problem_data(error)["message"]}))


def _lab(
    tell: Callable[[News], None],
    key: int,
    link: str,
    anew: bool,
    changes: Mapping[str, object],
    message: Request | None,
) -> None:
    """This Python may have been started a moment ago, and then goes on from the page's link."""
    if anew or key not in _labs:
        _labs[key] = PageLab(link)
    _labs[key].receive(changes, message, tell)
