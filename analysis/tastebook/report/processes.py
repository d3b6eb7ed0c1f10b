"""Start a build's worker processes. On Linux they are forked from a server that has loaded their libraries once."""

import multiprocessing
import os
import signal
import sys
import tempfile
import threading
from functools import cache
from typing import Any

_LIBRARIES = ("ipykernel.kernelapp", "pyarrow.dataset", "tastebook.presentation.canvas", "tastebook.report.notebook")
_SERVER_PATH = list(sys.path)
_LONGEST_SOCKET_FOLDER = 60  # the server's socket is in TMPDIR, and a socket's path is limited to about 100 bytes


@cache
def workers() -> Any:
    """Return the multiprocessing context. The first call starts the server, which loads in the background."""
    if sys.platform != "linux" or len(os.fsencode(tempfile.gettempdir())) > _LONGEST_SOCKET_FOLDER:
        return multiprocessing.get_context("spawn")
    from multiprocessing import forkserver

    forkserver.set_forkserver_preload([__name__, *_LIBRARIES])
    already_safe = os.environ.get("PYTHONSAFEPATH")
    os.environ["PYTHONSAFEPATH"] = already_safe or "1"  # so that the server imports nothing from the working folder
    try:
        forkserver.ensure_running()
    finally:
        if not already_safe:
            del os.environ["PYTHONSAFEPATH"]
    return multiprocessing.get_context("forkserver")


def prepare_worker() -> None:
    """Leave Ctrl-C to the parent, and end this worker when the parent dies: it would otherwise wait for ever."""
    sys.path[:] = _SERVER_PATH  # the parent's may begin with a study's folder, where a code.py would hide Python's
    parent = multiprocessing.parent_process()
    assert parent is not None

    def watch() -> None:
        parent.join()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


def serve_kernel(arguments: list[str], folder: str) -> None:
    from ipykernel.kernelapp import IPKernelApp

    prepare_worker()
    os.setsid()
    os.chdir(folder)
    IPKernelApp.launch_instance(arguments, parent_handle=os.getppid())  # with no parent, it prints how to connect
