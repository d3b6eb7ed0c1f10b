"""Jupyter kernels in this interpreter, whatever kernels are registered."""

import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import KernelManager


class Kernel(KernelManager):
    """papermill opens a client for each notebook, and leaves it open on a kernel that it was lent."""

    def __init__(self, **options: Any) -> None:
        super().__init__(client_class="jupyter_client.asynchronous.AsyncKernelClient", **options)
        self._lent: list[Any] = []

    def client(self, **options: Any) -> Any:
        self._lent.append(super().client(**options))
        return self._lent[-1]

    def close_clients(self) -> None:
        while self._lent:
            self._lent.pop().stop_channels()


@contextmanager
def open_kernel(folder: Path, *, shared: bool) -> Iterator[Kernel]:
    """A `shared` kernel is for built-in chapters: it imports their libraries at once, and holds nothing to flush.
    Frozen, those are not searched for garbage each time that it is reset.

    Parallel TCP kernels would collide on ports, so these use sockets in a folder where there are any.
    """
    # A socket's path is limited to about 100 bytes, which TMPDIR can exceed.
    with tempfile.TemporaryDirectory(prefix="tb", dir="/tmp" if os.access("/tmp", os.W_OK) else None) as sockets:
        address = {"transport": "ipc", "ip": str(Path(sockets, "k"))} if os.name == "posix" else {}
        kernel = Kernel(kernel_name="python3", kernel_spec_manager=KernelSpecManager(kernel_dirs=[]), **address)
        # nbclient keeps cells out of the user's IPython history only in kernels that it starts.
        arguments = ["--HistoryManager.hist_file=:memory:"]
        if shared:
            imports = "import gc, tastebook.report.notebook; gc.freeze()"
            arguments.append(f"--IPKernelApp.exec_lines={imports}")
        kernel.start_kernel(
            extra_arguments=arguments,
            cwd=str(folder),
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        try:
            yield kernel
        except BaseException:
            kernel.shutdown_kernel(now=True)
            raise
        kernel.shutdown_kernel(now=shared)
