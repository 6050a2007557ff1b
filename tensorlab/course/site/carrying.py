"""What a notebook's kernel hands to its page, which runs none of the notebook's cells."""

import base64
import json
import pickle
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import fields

from ipywidgets import widget_serialization

from tensorlab.course import syllabus
from tensorlab.course.lessons import COURSE
from tensorlab.display.live.lab import LiveLab
from tensorlab.explore.lab_link import keeps_values, link_to


def print_links(model_ids: Sequence[str]) -> None:
    """For each widget, the link to its state, or None if it is no lab or its arrays cannot go."""
    widgets = widget_serialization["from_json"]([f"IPY_MODEL_{x}" for x in model_ids], None)
    states = (x._state if isinstance(x, LiveLab) else None for x in widgets)
    print(json.dumps([link_to(x) if x and keeps_values(x) else None for x in states]))


def print_added_exercises() -> None:
    """Each as a pickle of its lesson, kind and arguments. A page says which ones it lacks."""
    pickles = []
    for lesson, exercises in syllabus.LESSONS.items():
        for x in (x for x in exercises if x not in COURSE.get(lesson, ())):
            arguments = {field.name: getattr(x, field.name) for field in fields(x) if field.init}
            with suppress(pickle.PicklingError, TypeError, AttributeError):  # such as a lambda
                pickles.append(base64.b64encode(pickle.dumps((lesson, type(x), arguments))))
    print(json.dumps(b" ".join(pickles).decode()))
