"""Run notebooks with papermill, on kernels in this interpreter."""

import logging
import os
import subprocess
import tempfile
import textwrap
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from queue import SimpleQueue
from typing import Any

import nbformat
import papermill
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import KernelManager
from jupyter_core.utils import ensure_event_loop

from tastebook.core.errors import BuildError, InputError
from tastebook.core.running import Track, cores
from tastebook.report.notebook_files import read_notebook
from tastebook.report.pages import Page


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
    with tempfile.TemporaryDirectory(
        prefix="tb", dir="/tmp" if os.access("/tmp", os.W_OK) else None
    ) as sockets:
        address = {"transport": "ipc", "ip": str(Path(sockets, "k"))} if os.name == "posix" else {}
        kernel = Kernel(
            kernel_name="python3", kernel_spec_manager=KernelSpecManager(kernel_dirs=[]), **address
        )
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


Runner = Callable[[Callable[[], None]], dict[str, Any]]
_MOST_KERNELS = 4  # each holds a copy of the data


def _seen_from(folder: Path, path: Path) -> Path:
    try:
        return Path(os.path.relpath(path, folder))
    except ValueError:  # on Windows, another drive
        return path


def _run(page: Page, workspace: Path, kernel: Kernel) -> Any:
    # papermill prints parameters into the notebook, so they are relative. They hold from DIR/notebooks too.
    relative = (
        _seen_from(page.path.parent.resolve(), workspace)
        if page.own
        else Path("..", workspace.name)
    )
    parameters = {
        "study": f"{relative.as_posix()}/study.yml",
        "workspace": relative.as_posix(),
        **page.parameters,
    }
    notebook = read_notebook(page.path)
    sources = [cell.source for cell in notebook.cells]
    if not page.own:
        notebook.cells.append(
            nbformat.v4.new_code_cell("%reset -f")
        )  # for the next chapter in this kernel
    try:
        notebook = papermill.execute_notebook(
            notebook, None, parameters, progress_bar=False, km=kernel
        )
    except papermill.PapermillExecutionError as error:
        if error.ename == InputError.__name__ and page.parameters:
            raise InputError(f"parameters.{page.name}: {error.evalue}") from None
        cell = sources.index(error.source) + 1 if error.source in sources else "of parameters"
        source = textwrap.indent(error.source, "    ")
        raise BuildError(
            f"{page.path.name} failed in cell {cell}:\n{source}\n{error.ename}: {error.evalue}"
        ) from None
    except RuntimeError as error:  # all that Jupyter's client raises for a kernel that dies
        raise BuildError(
            f"{page.path.name}: the kernel stopped, perhaps for lack of memory. {error}."
        ) from None
    finally:
        kernel.close_clients()
        ensure_event_loop().close()  # Jupyter's client leaves one open in each thread
    if not page.own:
        notebook.cells.pop()
    return _reproducible(notebook)


def _reproducible(notebook: Any) -> Any:
    """Drop what depends on the time, and on which kernel ran the notebook."""
    notebook.metadata.pop("papermill", None)
    for i, cell in enumerate(notebook.cells):
        cell["id"] = f"cell-{i}"
        for timing in ("papermill", "execution"):
            cell.metadata.pop(timing, None)
    for number, cell in enumerate(
        (cell for cell in notebook.cells if cell.get("execution_count")), 1
    ):
        for counted in (cell, *(output for output in cell.outputs if "execution_count" in output)):
            counted["execution_count"] = number
    notebook.nbformat_minor = max(notebook.nbformat_minor, 5)  # the first with cell IDs
    return notebook


@contextmanager
def _runner(pages: list[Page], folder: Path, workspace: Path, track: Track) -> Iterator[Runner]:
    """Notebooks run in threads, so that Jupyter's client meets no event loop of the caller's."""
    idle: SimpleQueue[Kernel] = SimpleQueue()

    def run(page: Page) -> tuple[str, Any]:
        kernel = idle.get()
        try:
            return page.name, _run(page, workspace, kernel)
        finally:
            idle.put(kernel)

    size = min(cores(), _MOST_KERNELS, len(pages))
    with (
        ThreadPoolExecutor(max(size, 1)) as pool,
        ExitStack() as kernels,
    ):  # kernels end first, which frees the threads
        for page in pages[:size]:
            idle.put(kernels.enter_context(open_kernel(folder, shared=not page.own)))
        kernels.callback(pool.shutdown, wait=False, cancel_futures=True)

        def run_all(meanwhile: Callable[[], None]) -> dict[str, Any]:
            running = pool.map(run, pages)
            meanwhile()
            return dict(track(running, "Running notebooks", len(pages)))

        yield run_all


def run_notebooks(
    pages: list[Page],
    workspace: Path,
    track: Track,
    first: Callable[[], None],
    meanwhile: Callable[[], None],
) -> dict[str, Any]:
    """Return each notebook, executed, by its page's name. `first` is called while the kernels start.

    Built-in notebooks share kernels, and `meanwhile` is called while they run. A study's own then run in order,
    each in a new kernel in its own folder.
    """
    logging.getLogger("papermill").setLevel(logging.CRITICAL)
    with _runner(
        [page for page in pages if page.is_notebook and not page.own], workspace, workspace, track
    ) as run:
        first()
        done = run(meanwhile)
    for page in (page for page in pages if page.is_notebook and page.own):
        with _runner([page], page.path.parent.resolve(), workspace, track) as run:
            done |= run(lambda: None)
    return done
