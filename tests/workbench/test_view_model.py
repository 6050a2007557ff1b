"""What Python sends and what the browser expects, and the HTML round it."""

import re
from typing import is_typeddict

from playwright.sync_api import expect

import tensorlab as tl
from tensorlab.display.html.assets import folder, script, to_json
from tensorlab.display.html.markup import joined, tag
from tensorlab.display.model import schema

WRITTEN_IN_PLACE = {"Op", "Leaf", "Const", "Total", "Node", "Wire", "Refusal", "Timing"}
# anywidget's model. Like the real one, it sets every trait before it tells of any.
MODEL = """
const listeners = {};
const model = {
    get: name => traits[name], set() {}, save_changes() {}, send() {},
    on: (event, listener) => (listeners[event] ??= []).push(listener),
};
function arrive(changes) {
    Object.assign(traits, changes);
    for (const name in changes) listeners[`change:${name}`].forEach(listener => listener());
}"""


def test_the_browsers_types_have_pythons_fields():
    text = (folder("widgets") / "types.d.ts").read_text(encoding="utf-8")
    interfaces = re.findall(r"(?ms)^interface (\w+)(?: extends (\w+))? \{(.*?)^\}", text)
    theirs = {}
    for name, base, body in interfaces:
        theirs[name] = theirs.get(base, set()) | set(re.findall(r"(?m)^  (\w+)\??:", body))
    ours = {
        name.removesuffix("Data"): set(kind.__annotations__)
        for name, kind in vars(schema).items()
        if is_typeddict(kind) and name.removesuffix("Data") not in WRITTEN_IN_PLACE
    }
    assert ours == {name: theirs.get(name) for name in ours}


def test_text_stays_text_in_children_and_attributes():
    made = tag("p", "<b>", [tag("i", 1), None], title='"&', class_="x", id=None)
    assert made == '<p title="&quot;&amp;" class="x">&lt;b&gt;<i>1</i></p>'
    assert joined(made) == made and "<" not in joined(f"{made}!")


def test_the_focus_follows_a_size_field_whichever_trait_arrives_first(show):
    lab = tl.lab("(y r) -> y", (4,), pane="")
    asking = to_json(lab.get_state([x for x in lab.keys if x != "layout" and x[0] != "_"]))
    lab.resize("r", 2)
    for order in ("view", "status"), ("status", "view"):
        page = show(
            f"<main></main><script>{{ const traits = {asking}; {MODEL} window.arrive = arrive;"
            f"{script('lab/lab.js')}.render(model, document.querySelector('main'), '') }}</script>"
        )
        page.get_by_role("alert").get_by_label("Size of r").focus()
        page.evaluate(f"arrive({to_json(lab.get_state(order))})")
        expect(page.locator(".chip").get_by_label("Size of r")).to_be_focused()
