"""A plain web server, for the tests of a live site and for benchmarks/playground.py."""

import contextlib
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer


@contextlib.contextmanager
def served(folder):
    """Gives its address, and the size of each file that it has sent, by path."""
    sent = {}

    class Handler(SimpleHTTPRequestHandler):
        def __init__(self, *arguments):
            super().__init__(*arguments, directory=folder)

        def copyfile(self, source, target):
            sent[self.path.partition("?")[0]] = len(data := source.read())
            with contextlib.suppress(ConnectionError):  # the page has gone
                target.write(data)

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/", sent
        server.shutdown()
