"""Jupyter kernels in this interpreter, whatever kernels are registered."""

import os
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from jupyter_client.provisioning.local_provisioner import LocalProvisioner

from tastebook.report.processes import serve_kernel, workers


class _Worker:
    """A worker process, with the methods of `subprocess.Popen` that a provisioner calls."""

    stdin = stdout = stderr = None
    _one_at_a_time = threading.Lock()  # starting a process polls all the others, and only one poll gets the status

    def __init__(self, arguments: list[str], folder: str) -> None:
        self._process = workers().Process(target=serve_kernel, args=(arguments, folder), daemon=True)
        with self._one_at_a_time:
            self._process.start()

    def poll(self) -> int | None:
        with self._one_at_a_time:
            return self._process.exitcode

    def kill(self, *_: int) -> None:
        self._process.kill()

    wait = poll  # a provisioner waits only for a process that has ended
    terminate = send_signal = kill  # it is only ever asked to stop, and holds nothing to save


class _InWorker(LocalProvisioner):
    async def launch_kernel(self, cmd: list[str], **kwargs: Any) -> Any:
        self.process = _Worker(cmd[cmd.index("-f") :], kwargs["cwd"])  # type: ignore[assignment]
        return self.connection_info


class Kernel(AsyncKernelManager):
    """Parallel TCP kernels would collide on ports, so these use sockets in a folder where there are any."""

    sockets: str
    started: list["Kernel"]
    in_worker: bool

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.kernel_spec_manager = KernelSpecManager(kernel_dirs=[])
        if os.name == "posix":
            self.transport, self.ip = "ipc", str(Path(self.sockets) / f"k{id(self)}")
        if self.in_worker:
            self.provisioner = _InWorker(kernel_spec=self.kernel_spec, parent=self)
        self.started.append(self)

    async def _async_interrupt_kernel(self) -> None:
        """Shutdown interrupts first, and an idle kernel would print an error about it."""


class Kernels:
    """Kernel manager classes for papermill. A `quick` kernel has pandas loaded; a `fresh` one is a new interpreter."""

    def __init__(self, sockets: str) -> None:
        self._started: list[Kernel] = []
        shared = {"sockets": sockets, "started": self._started}
        self.quick = type("Quick", (Kernel,), shared | {"in_worker": workers().get_start_method() == "forkserver"})
        self.fresh = type("Fresh", (Kernel,), shared | {"in_worker": False})

    def kill(self) -> None:
        for kernel in self._started:
            if process := getattr(kernel.provisioner, "process", None):
                process.kill()


@contextmanager
def open_kernels() -> Iterator[Kernels]:
    # A socket's path is limited to about 100 bytes, which TMPDIR can exceed.
    with tempfile.TemporaryDirectory(prefix="tb", dir="/tmp" if os.access("/tmp", os.W_OK) else None) as sockets:
        yield Kernels(sockets)
