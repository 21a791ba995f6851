"""Serves the page on the loopback interface."""

import logging
import os
import socket
import sys
import threading
import webbrowser
from typing import Any

import waitress

from muzero_jax.core.errors import UsageError
from muzero_jax.play.web.app import MOST_BYTES, make_app
from muzero_jax.play.web.served import KEPT, Served

USUAL_PORT = 8642
_LOOPBACK = "127.0.0.1"


def serve(
    path: str | os.PathLike[str], port: int | None = None, browser: bool = True, **parts: Any
) -> None:
    """Runs until Ctrl-C. `parts` are a script's own `env` and `network`, as `load` takes them."""
    with listen(port) as listener:
        print("Compiling the agent...", file=sys.stderr)
        server = make_server(Served(path, **parts), listener)
        url = f"http://{_LOOPBACK}:{listener.getsockname()[1]}/"
        print(f"Serving {url} (Ctrl-C stops it)", flush=True)
        if browser:
            # Some browsers return only when they are closed.
            threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()
        server.run()


def listen(port: int | None) -> socket.socket:
    """With no `port`, the usual one or else any that is free."""
    if port is not None and not 0 <= port < 2**16:
        raise UsageError(f"A port is from 0 to 65535, not {port}.")
    try:
        return socket.create_server((_LOOPBACK, USUAL_PORT if port is None else port))
    except OSError as error:
        if port is None:
            return listen(0)
        reason = os.strerror(error.errno or 0)
        raise UsageError(f"Cannot listen on port {port}: {reason}. Choose another.") from None


def make_server(served: Served, listener: socket.socket) -> Any:
    # A page asks for all its files at once, and waitress would warn of the queue.
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    return waitress.create_server(
        make_app(served), sockets=[listener], threads=KEPT, max_request_body_size=MOST_BYTES
    )
