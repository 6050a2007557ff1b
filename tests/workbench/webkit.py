"""Debian's WebKit under Playwright, which can launch only a build of its own.

Playwright can attach to any WebKit through the inspector's protocol, as it does to an iPhone. That
protocol has no windows, keys or mouse. So each page is a browser of its own on a virtual screen,
which xdotool sizes, types into and clicks on.
"""

import contextlib
import json
import os
import socket
import subprocess
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

PATIENCE = 60  # seconds
SCREEN = "1600x1800x24"
GTK_FILES = {
    "settings.ini": "[Settings]\ngtk-double-click-time = 3000\ngtk-cursor-blink = false\n",
    "gtk.css": "* { margin: 0; padding: 0; min-width: 0; font-size: 2px }",  # to fit a phone
}

# Playwright would dispatch events from a script, and those move no focus and drag nothing.
REAL_INPUT = """(() => {
    const KEYS = { Enter: "Return", Backspace: "BackSpace", Control: "ctrl", Shift: "shift",
        PageUp: "Prior", PageDown: "Next" };
    const keysym = ({ key }) => key.length === 1
        ? `0x${key.charCodeAt(0).toString(16)}` : KEYS[key] ?? key.replace("Arrow", "");
    // Ends once the page has had the event, or a drag has taken its place.
    const send = async (type, ...words) => {
        let done;
        const arrived = new Promise((resolve) => { done = () => setTimeout(resolve) });
        for (const name of [type, "dragstart", "drag", "dragend"])
            addEventListener(name, done, { capture: true, once: true });
        if (await xdotool(words)) setTimeout(done, 2000); else done();
        await arrived;
    };
    // WebKit leaves the keys for undo to the application round it, and this one has none.
    addEventListener("keydown", ({ ctrlKey, shiftKey, code }) => {
        if (ctrlKey && code === "KeyZ") document.execCommand(shiftKey ? "redo" : "undo");
    });
    Object.assign(__pwWebViewInput, {
        keydown: (key) => send("keydown", "keydown", keysym(key)),
        keyup: (key) => send("keyup", "keyup", keysym(key)),
        insertText: (text) => document.execCommand("insertText", false, text),
        mouseMove: ({ x, y }) => send("mousemove", "mousemove", Math.floor(x), Math.floor(y)),
        mouseEvent: ({ type, button }) => /down|up/.test(type) && send(type, type, button + 1),
    });
})()"""


class WebKit:
    """As much of Playwright's Browser as the tests use."""

    def __init__(self, playwright, executable):
        self.playwright, self.executable = playwright, executable
        self.windows = []

    def new_page(self, viewport=None, java_script_enabled=True):
        window = Window()
        self.windows.append(window)
        inspector = window.open(self.executable, java_script_enabled)
        with listing(inspector) as url:
            browser = self.playwright.webkit.connect_over_cdp(url)
        window.closing.callback(browser.close)
        return window.attach(browser.contexts[0].pages[0], viewport)

    def close(self):
        for window in self.windows:
            window.closing.close()


class Window:
    """A browser with a new profile, alone on a new screen."""

    def __init__(self):
        self.closing = contextlib.ExitStack()
        self.home = Path(self.closing.enter_context(tempfile.TemporaryDirectory()))
        screen = ["Xvfb", "-displayfd", "1", "-screen", "0", SCREEN, "-r", "-noreset"]
        number = self.start(screen, stdout=subprocess.PIPE, text=True).stdout.readline()
        self.env = {"PATH": os.environ["PATH"], "HOME": self.home, "DISPLAY": f":{number.strip()}"}
        self.pointer = self.viewport = None

    def start(self, command, **options):
        process = subprocess.Popen(command, stderr=subprocess.DEVNULL, **options)
        self.closing.enter_context(process)
        self.closing.callback(process.terminate)
        return process

    def xdotool(self, *words):
        command = ["xdotool", *map(str, words)]
        return subprocess.check_output(command, env=self.env, text=True, timeout=PATIENCE)

    def open(self, executable, java_script_enabled):
        """Starts the browser, and gives the address of its inspector."""
        with socket.create_server(("127.0.0.1", 0)) as free:
            inspector = f"127.0.0.1:{free.getsockname()[1]}"
        blank = self.home / "blank.html"  # only a file may lead to another file
        blank.touch()
        (self.home / "gtk-3.0").mkdir()
        for name, text in GTK_FILES.items():
            (self.home / "gtk-3.0" / name).write_text(text)
        options = [
            "--enable-developer-extras=true",
            f"--enable-javascript-markup={java_script_enabled}",
        ]
        settings = {
            "WEBKIT_INSPECTOR_HTTP_SERVER": inspector,
            "WEBKIT_DISABLE_COMPOSITING_MODE": "1",  # there is no GPU
            "JSC_useOMGJIT": "false",  # optimising Pyodide takes longer than its tests
            "JSC_useConcurrentJIT": "false",  # the likely cause of random crashes in Pyodide
            "XDG_CONFIG_HOME": self.home,
            "NO_AT_BRIDGE": "1",
            "DBUS_SESSION_BUS_ADDRESS": "disabled:",
        }
        self.start([executable, *options, blank.as_uri()], env=self.env | settings)
        self.id = self.xdotool("search", "--sync", "--onlyvisible", "--class", "Mini").split()[0]
        return inspector

    def attach(self, page, viewport):
        self.page = page
        page.wait_for_url("file:**/blank.html")
        page.expose_function("xdotool", self.act)
        page.add_init_script(REAL_INPUT)
        self.load = page.goto
        page.goto, page.set_viewport_size, page.close = self.goto, self.resize, self.closing.close
        self.toolbar = page.evaluate("outerHeight - innerHeight")
        self.resize(viewport or {"width": 1280, "height": 720})
        page.reload()
        self.xdotool("windowfocus", self.id, "mousemove", 0, self.toolbar, "click", 1)
        return page

    def goto(self, url):
        """Playwright would wait for a new document even where only the fragment changes."""
        if url.startswith(self.page.url.partition("#")[0] + "#"):
            self.page.evaluate("url => location.assign(url)", url)
        else:
            self.load(url)

    def resize(self, viewport):
        if viewport == self.viewport:
            return
        self.viewport, width, height = viewport, viewport["width"], viewport["height"]
        self.xdotool("windowsize", self.id, width, height + self.toolbar)
        self.page.wait_for_function(f"innerWidth === {width} && innerHeight === {height}")

    def act(self, words):
        """Does what the page asks, and says whether that causes an event."""
        if words[0] == "mousemove":
            if words == self.pointer:
                return False
            self.pointer = words
            words = [*words[:2], words[2] + self.toolbar]
        self.xdotool(*words)
        return True


@contextlib.contextmanager
def listing(inspector):
    """Serves the list of tabs, in the form that Playwright asks for."""
    tabs = [{"webSocketDebuggerUrl": f"ws://{inspector}/socket/1/1/WebPage"}]

    class Tabs(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response_only(200)
            self.end_headers()
            self.wfile.write(json.dumps(tabs).encode())

    with HTTPServer(("127.0.0.1", 0), Tabs) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
