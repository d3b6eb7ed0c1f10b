"""Run notebooks with papermill, on kernels in this interpreter.

Starting a kernel and importing matplotlib takes longer than most chapters take to run. So the
built-in chapters share a few kernels, which are reset between them. A study's own notebook may do
anything to its kernel, and gets a new one.
"""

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
from nbformat import NotebookNode

from tastebook.core.errors import BuildError, InputError
from tastebook.core.running import Track, cores
from tastebook.report.notebook_files import read_notebook
from tastebook.report.pages import Page

_MAX_KERNELS = 4  # each holds a copy of the data


def _do_nothing() -> None:
    pass


def run_notebooks(
    pages: list[Page],
    workspace: Path,
    track: Track,
    while_kernels_start: Callable[[], None],
    while_notebooks_run: Callable[[], None],
) -> dict[str, NotebookNode]:
    """Return each page's notebook, executed, by the page's name.

    The built-in notebooks run first, side by side. The study's own then run in order, each in its
    own folder.
    """
    logging.getLogger("papermill").setLevel(logging.CRITICAL)
    built_in = [page for page in pages if page.is_notebook and not page.own]
    executed = _run_side_by_side(
        built_in, workspace, workspace, track, while_kernels_start, while_notebooks_run
    )
    for page in pages:
        if page.is_notebook and page.own:
            executed |= _run_side_by_side([page], page.path.parent.resolve(), workspace, track)
    return executed


def _run_side_by_side(
    pages: list[Page],
    folder: Path,
    workspace: Path,
    track: Track,
    while_kernels_start: Callable[[], None] = _do_nothing,
    while_notebooks_run: Callable[[], None] = _do_nothing,
) -> dict[str, NotebookNode]:
    """Run notebooks on a pool of kernels whose working directory is `folder`.

    Even a lone notebook runs in a thread, where Jupyter's client meets no event loop of the
    caller's.
    """
    idle_kernels: SimpleQueue[Kernel] = SimpleQueue()

    def run_on_idle_kernel(page: Page) -> tuple[str, NotebookNode]:
        kernel = idle_kernels.get()
        try:
            return page.name, _run_notebook(page, workspace, kernel)
        finally:
            idle_kernels.put(kernel)

    pool_size = min(cores(), _MAX_KERNELS, len(pages))
    # On an error the kernels are shut down first, which frees the threads that wait for them.
    with ThreadPoolExecutor(max(pool_size, 1)) as threads, ExitStack() as kernels:
        for page in pages[:pool_size]:
            idle_kernels.put(kernels.enter_context(open_kernel(folder, shared=not page.own)))
        kernels.callback(threads.shutdown, wait=False, cancel_futures=True)

        while_kernels_start()
        running = threads.map(run_on_idle_kernel, pages)
        while_notebooks_run()
        return dict(track(running, "Running notebooks", len(pages)))


def _run_notebook(page: Page, workspace: Path, kernel: "Kernel") -> NotebookNode:
    """Execute one page's notebook, and turn a failure into an error that names the cell."""
    notebook = read_notebook(page.path)
    sources = [cell.source for cell in notebook.cells]
    if not page.own:
        # Clear the names that it defines, for the next chapter on this kernel.
        notebook.cells.append(nbformat.v4.new_code_cell("%reset -f"))
    try:
        notebook = papermill.execute_notebook(
            notebook, None, _parameters(page, workspace), progress_bar=False, km=kernel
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
    _make_reproducible(notebook)
    return notebook


def _parameters(page: Page, workspace: Path) -> dict[str, Any]:
    """Return the values that papermill injects.

    papermill prints them into the notebook, so the paths are relative, and give away no folder.
    """
    if page.own:
        relative = _seen_from(page.path.parent.resolve(), workspace)
    else:
        # This holds both in the workspace and in DIR/notebooks, where the user may run it again.
        relative = Path("..", workspace.name)
    return {
        "study": f"{relative.as_posix()}/study.yml",
        "workspace": relative.as_posix(),
        **page.parameters,
    }


def _seen_from(folder: Path, path: Path) -> Path:
    """Return a path relative to a folder, if it can be."""
    try:
        return Path(os.path.relpath(path, folder))
    except ValueError:  # on Windows, another drive
        return path


def _make_reproducible(notebook: NotebookNode) -> None:
    """Drop what depends on the time, and on which kernel ran the notebook."""
    notebook.metadata.pop("papermill", None)
    notebook.nbformat_minor = max(notebook.nbformat_minor, 5)  # the first with cell IDs
    execution_count = 0
    for position, cell in enumerate(notebook.cells):
        cell["id"] = f"cell-{position}"
        cell.metadata.pop("papermill", None)
        cell.metadata.pop("execution", None)
        if cell.get("execution_count"):
            execution_count += 1
            cell["execution_count"] = execution_count
            for output in cell.outputs:
                if "execution_count" in output:
                    output["execution_count"] = execution_count


class Kernel(KernelManager):
    """A kernel that remembers its clients, so that they can be closed.

    papermill opens a client for each notebook, and leaves it open on a kernel that it was lent.
    """

    def __init__(self, **options: Any) -> None:
        super().__init__(client_class="jupyter_client.asynchronous.AsyncKernelClient", **options)
        self._open_clients: list[Any] = []

    def client(self, **options: Any) -> Any:
        client = super().client(**options)
        self._open_clients.append(client)
        return client

    def close_clients(self) -> None:
        while self._open_clients:
            self._open_clients.pop().stop_channels()


@contextmanager
def open_kernel(folder: Path, *, shared: bool) -> Iterator[Kernel]:
    """Start a kernel in a folder, and shut it down afterwards.

    A `shared` kernel runs several built-in chapters, one after another.
    """
    # nbclient keeps cells out of the user's IPython history only in kernels that it starts.
    arguments = ["--HistoryManager.hist_file=:memory:"]
    if shared:
        # Import the libraries while the build still computes its tables. Once frozen, they are not
        # searched for garbage each time that the kernel is reset.
        imports = "import gc, tastebook.report.notebook; gc.freeze()"
        arguments.append(f"--IPKernelApp.exec_lines={imports}")

    # Kernels that start together would collide on TCP ports, so they use sockets in a folder.
    # A socket's path is limited to about 100 bytes, which TMPDIR can exceed.
    short_folder = "/tmp" if os.access("/tmp", os.W_OK) else None
    with tempfile.TemporaryDirectory(prefix="tb", dir=short_folder) as sockets:
        address = {"transport": "ipc", "ip": str(Path(sockets, "k"))} if os.name == "posix" else {}
        # With no folders to look in, "python3" means this interpreter, whatever is registered.
        no_registered_kernels = KernelSpecManager(kernel_dirs=[])
        kernel = Kernel(kernel_name="python3", kernel_spec_manager=no_registered_kernels, **address)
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
        # A user's notebook may have files to flush, so it is given time to end.
        kernel.shutdown_kernel(now=shared)
