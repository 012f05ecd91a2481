"""The ``knncore-explore`` command."""

import argparse
import contextlib
import gc
import socket
import sys
import threading
import webbrowser
from collections.abc import Sequence

HOST = "127.0.0.1"


def main(arguments: Sequence[str] | None = None) -> None:
    """Serve the explorer to this computer until Ctrl-C."""
    options = _parser().parse_args(arguments)
    try:
        import uvicorn

        from knncore.explorer.app import app
    except ModuleNotFoundError as error:
        sys.exit(
            f"The explorer needs its extra ({error}). In the knncore folder, run:\n"
            '    pip install ".[explorer]"'
        )
    try:
        listener = socket.create_server((HOST, options.port))
    except (OSError, OverflowError) as error:
        sys.exit(f"Can't serve on port {options.port}: {error}\nChoose another with --port.")
    url = f"http://{HOST}:{listener.getsockname()[1]}/"
    print(f"The explorer is at {url} (Ctrl-C stops it)", flush=True)
    if not options.no_browser:
        # Opening a terminal browser blocks until it closes.
        threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()
    gc.freeze()  # Or a sweep of all that was imported would stall every few updates.
    with listener, contextlib.suppress(KeyboardInterrupt):
        uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="knncore-explore", description=f"See what k does, in a page served on {HOST}."
    )
    parser.add_argument(
        "--port", type=int, default=8000, metavar="N", help="default 8000; 0 takes any free port"
    )
    parser.add_argument("--no-browser", action="store_true", help="only print the address")
    return parser


if __name__ == "__main__":
    main()
