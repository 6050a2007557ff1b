"""A real browser and a real JupyterLab, for the tests and for benchmarks/workbench.py."""

import contextlib
import json
import os
import re
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

from tests.workbench.webkit import WebKit

BROWSERS = {
    "chromium": ["chromium-browser", "google-chrome"],
    "firefox": ["firefox-esr"],
    "webkit": [*Path("/usr/lib").glob("*/webkit2gtk-4.1/MiniBrowser")],
}
FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
OFFLINE = [
    "--no-browser",
    "--ServerApp.allow_root=True",
    "--ServerApp.port=0",
    "--LabApp.news_url=",
    "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    "--LabApp.extension_manager=readonly",
    "--LabApp.expose_app_in_browser=True",
]
LAUNCH = (
    "import sys, pathlib; from tensorlab.shell.jupyter import launch; "
    "sys.exit(launch(pathlib.Path(sys.argv[1]), sys.argv[2:]))"
)
PATIENCE = 90  # seconds


class Firefox:
    """Any Firefox, through WebDriver BiDi."""

    # Playwright would set a field's value, which is no edit: it has no undo and no change event.
    REAL_TYPING = """Object.defineProperty(window, "__pw_bidiInsertText", {
        get: () => (text) => void document.execCommand("insertText", false, text),
        set() {},
    })"""

    def __init__(self, playwright, path):
        self.browser = playwright.firefox.launch(executable_path=path, channel="moz-firefox")
        self.close = self.browser.close

    def new_page(self, **options):
        page = self.browser.new_page(**options)
        page.add_init_script(self.REAL_TYPING)
        return page


def executable(name):
    """Where that browser is, or None. The variables CHROMIUM, FIREFOX and WEBKIT come first."""
    places = [os.environ.get(name.upper(), name), *BROWSERS[name]]
    return next(filter(None, map(shutil.which, places)), None)


@contextlib.contextmanager
def launched(name="chromium"):
    """All three have `new_page(viewport, java_script_enabled)`, which has a profile of its own."""
    from playwright.sync_api import sync_playwright

    path = executable(name)
    with sync_playwright() as playwright:
        if name == "chromium":
            browser = playwright.chromium.launch(executable_path=path, args=FLAGS)
        elif name == "firefox":
            browser = Firefox(playwright, path)
        else:
            browser = WebKit(playwright, path)
        with contextlib.closing(browser):
            yield browser


def keep_offline(page, but=""):
    """Refuses every request to a server, except those for URLs that begin with `but`."""
    allowed = f"(?!{re.escape(but)})" if but else ""
    page.route(re.compile(rf"^{allowed}https?://"), lambda route: route.abort())


@contextlib.contextmanager
def jupyterlab(home: Path):
    """Start it as `tensorlab lab` does, with private settings. Gives what the server announces."""
    folders = ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR")
    env = os.environ | {name: str(home / name) for name in folders}
    command = [sys.executable, "-c", LAUNCH, str(home / "notebooks"), *OFFLINE]
    with (home / "log").open("w") as log:
        launcher = subprocess.Popen(
            command, env=env, stdin=subprocess.DEVNULL, stdout=log, stderr=log
        )
    deadline = time.monotonic() + PATIENCE
    while "is running at" not in (home / "log").read_text():
        assert launcher.poll() is None and time.monotonic() < deadline, (home / "log").read_text()
        time.sleep(0.1)
    (announced,) = (home / "JUPYTER_RUNTIME_DIR").glob("jpserver-*.json")
    server = json.loads(announced.read_text())
    try:
        while time.monotonic() < deadline:  # it announces itself just before it listens
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", server["port"])) == 0:
                    break
            time.sleep(0.05)
        yield server
    finally:
        launcher.terminate()
        launcher.wait(PATIENCE)


def write_notebook(server, name, *sources, saved_html=None):
    import nbformat

    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    cells = list(map(nbformat.v4.new_code_cell, sources))
    if saved_html:
        cells[0].outputs = [nbformat.v4.new_output("display_data", {"text/html": saved_html})]
    notebook = nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": kernel})
    nbformat.write(notebook, Path(server["root_dir"]) / name)


def open_notebook(browser, server, name, height=1500):
    """A page that shows the notebook, once its kernel answers. Nothing leaves this computer."""
    page = browser.new_page(viewport={"width": 1300, "height": height})
    page.set_default_timeout(PATIENCE * 1000)
    keep_offline(page, but=server["url"])
    page.goto(f"{server['url']}lab/tree/{name}?reset&token={server['token']}")
    _wait_until_open(page, name, kernel=True)
    in_kernel(page, "0")
    return page


def switch_to(page, name, kernel=True):
    """Closes the page's notebook, whose kernel lives on, and opens another."""
    page.bring_to_front()  # JupyterLab follows the focus, which Firefox gives to one window only
    page.evaluate("jupyterapp.shell.currentWidget.dispose()")
    preference = {} if kernel else {"kernelPreference": {"shouldStart": False, "canStart": False}}
    command(page, "docmanager:open", path=name, **preference)
    _wait_until_open(page, name, kernel)


def _wait_until_open(page, name, kernel):
    page.wait_for_function(
        """([name, kernel]) => {
            const panel = window.jupyterapp?.shell.currentWidget;
            const connection = panel?.sessionContext?.session?.kernel?.connectionStatus;
            return panel?.context?.path === name && panel.isRevealed
                && (!kernel || (panel.sessionContext.isReady && connection === "connected"));
        }""",
        arg=[name, kernel],
    )


def command(page, name, **arguments):
    page.evaluate(
        "async ([name, args]) => { await jupyterapp.commands.execute(name, args) }",
        [name, arguments],
    )


def in_kernel(page, expression):
    """The text of a Python expression, evaluated in the notebook's kernel."""
    reply = page.evaluate(
        """async (value) => {
            const { kernel } = jupyterapp.shell.currentWidget.sessionContext.session;
            const request = { code: "", user_expressions: { value } };
            const reply = await kernel.requestExecute(request).done;
            return reply.content.user_expressions.value;
        }""",
        expression,
    )
    assert reply["status"] == "ok", reply
    return reply["data"]["text/plain"]
