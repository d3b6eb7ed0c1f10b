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
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from queue import SimpleQueue
from typing import Any, NamedTuple

import nbformat
import papermill
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import KernelManager
from jupyter_core.utils import ensure_event_loop
from nbformat import NotebookNode

from tastebook.core.errors import BuildError, InputError
from tastebook.core.running import cores
from tastebook.report.notebook_files import read_notebook
from tastebook.report.pages import Page

_MAX_KERNELS = 4  # each holds a copy of the data

# This cell is added to a built-in chapter while it runs. It prints what the chapter read and wrote,
# for `reuse.py`, and clears the chapter's names for the next one on this kernel.
_CLOSING_CELL = """\
print(results.record(show.exported_files, show.has_renamed_export), end="")
%reset -f"""


class Executed(NamedTuple):
    """A built-in chapter that has run. `record` is what its closing cell printed."""

    page: Page
    notebook: NotebookNode
    record: str


class KernelPool:
    """A few kernels that run built-in chapters side by side. `open_kernel_pool` makes one."""

    def __init__(self, workspace: Path, threads: ThreadPoolExecutor, exits: ExitStack) -> None:
        self._workspace = workspace
        self._threads = threads
        self._exits = exits
        self._idle_kernels: SimpleQueue[Kernel] = SimpleQueue()
        self._n_kernels = 0

    def start_kernels(self, n_chapters: int) -> None:
        """Start as many kernels as so many chapters can use. They get ready in the background."""
        while self._n_kernels < min(n_chapters, _pool_size()):
            kernel = self._exits.enter_context(open_kernel(self._workspace, shared=True))
            self._idle_kernels.put(kernel)
            self._n_kernels += 1

    def run(self, pages: list[Page]) -> Iterator[Executed]:
        """Start the chapters now, and return an iterator that waits for each in turn."""
        self.start_kernels(len(pages))
        return self._threads.map(self._run_on_idle_kernel, pages)

    def _run_on_idle_kernel(self, page: Page) -> Executed:
        notebook = read_notebook(page.path)
        notebook.cells.append(nbformat.v4.new_code_cell(_CLOSING_CELL))
        kernel = self._idle_kernels.get()
        try:
            notebook = _execute(notebook, page, self._workspace, kernel)
        finally:
            self._idle_kernels.put(kernel)
        printed = [output for output in notebook.cells.pop().outputs if output.name == "stdout"]
        return Executed(page, notebook, "".join(output.text for output in printed))


def _pool_size() -> int:
    return min(cores(), _MAX_KERNELS)


@contextmanager
def open_kernel_pool(workspace: Path) -> Iterator[KernelPool]:
    """Yield a pool that has no kernels yet, and afterwards shut down any that it started."""
    # On an error the kernels are shut down first, which frees the threads that wait for them.
    with ThreadPoolExecutor(_pool_size()) as threads, ExitStack() as kernels:
        try:
            yield KernelPool(workspace, threads, kernels)
        finally:
            threads.shutdown(wait=False, cancel_futures=True)


def run_own_notebook(page: Page, workspace: Path) -> NotebookNode:
    """Return a study's own notebook, executed on a new kernel in the notebook's own folder."""
    notebook = read_notebook(page.path)
    folder = page.path.parent.resolve()
    # In a thread, Jupyter's client meets no event loop of the caller's.
    with ThreadPoolExecutor(1) as thread, open_kernel(folder, shared=False) as kernel:
        return thread.submit(_execute, notebook, page, workspace, kernel).result()


def _execute(notebook: NotebookNode, page: Page, workspace: Path, kernel: "Kernel") -> NotebookNode:
    """Execute a page's notebook, and turn a failure into an error that names the cell."""
    logging.getLogger("papermill").setLevel(logging.CRITICAL)
    sources = [cell.source for cell in notebook.cells]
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
