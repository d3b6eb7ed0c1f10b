"""Keep an executed built-in chapter in the cache, and use it again while it is up to date.

A chapter depends on two kinds of thing:

- What is known before it runs: its notebook, its parameters, tastebook's code, the study's labels
  and settings, and the size of the figures. These make its key in the cache.
- The tables and images that it reads. These are noted while it runs, each with a digest (a hash) of
  what it held. A later build reads the same ones, and runs the chapter only if a digest differs.

A study's own notebook is never kept, since it may read anything.
"""

import io
import json
import zipfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, NamedTuple

import nbformat
from nbformat import NotebookNode

from tastebook.analyses import catalogue
from tastebook.core.cache import code_digest, digest
from tastebook.core.errors import InputError
from tastebook.core.files import versions
from tastebook.engine.table_spec import TableSpec
from tastebook.render.presets import Preset, families
from tastebook.report.pages import Page, shows_something
from tastebook.results.results import Results
from tastebook.stats.metrics import has_own_metric

_NOTEBOOK_FILE = "notebook.ipynb"
_RECORD_FILE = "record.json"


class Read(NamedTuple):
    """Something that a chapter read: a table with some options, or some images of a data set."""

    kind: Literal["table", "images"]
    name: str
    arguments: dict[str, Any]

    def digest_in(self, results: Results) -> str:
        """Read it from some results, and return the digest of what it holds."""
        if self.kind == "images":
            return digest(results.thumbnails(self.name, **self.arguments))
        return digest(results.table(self.name, **self.arguments))


class MadeChapter(NamedTuple):
    """A chapter's executed notebook, and the paths in the output folder of what it exported."""

    notebook: NotebookNode
    files: list[str]

    @property
    def is_empty(self) -> bool:
        return not shows_something(self.notebook)


def presentation_digest(results: Results, preset: Preset) -> str:
    """Return a digest of how results are shown: the labels, settings, models and figure size."""
    # A metric holds a function, whose address differs from one process to the next.
    info = replace(results.info, metrics=())
    metric_names = [metric.name for metric in results.info.metrics]
    return digest(info, metric_names, results.shown, results.keep_order, results.for_site, preset)


# In the kernel that runs a chapter


class WatchedResults(Results):
    """The same results, which also note every table and image that is read from them."""

    def __init__(self, results: Results) -> None:
        vars(self).update(vars(results))
        self._unwatched = results
        self._reads: dict[str, Read] = {}

    def table(self, name: str | TableSpec, /, **choices: Any) -> Any:
        table = super().table(name, **choices)
        spec = catalogue.TABLES[name] if isinstance(name, str) else name
        # The other choices only select rows. Without them the digest covers the whole table, and
        # there are far fewer reads to check.
        changes_numbers = [*spec.computing, "metric"]
        options = {key: choices[key] for key in changes_numbers if choices.get(key) is not None}
        self._note(Read("table", spec.name, options))
        return table

    def thumbnails(self, dataset: str, items: Sequence[str]) -> dict[str, bytes]:
        self._note(Read("images", dataset, {"items": list(items)}))
        return super().thumbnails(dataset, items)

    def _note(self, read: Read) -> None:
        self._reads[repr(read)] = read

    def record(self, files: list[str], has_renamed_export: bool) -> str:
        """Return, as JSON, what has been read with its digests, and the files of a chapter."""
        reads = [[read, read.digest_in(self._unwatched)] for read in self._reads.values()]
        record = {"reads": reads, "files": files, "has_renamed_export": has_renamed_export}
        # An option that JSON cannot hold becomes text. That text does not give the same table, so
        # the next build runs the chapter again.
        return json.dumps(record, default=repr)


# In the build


class ChapterCache:
    """Built-in chapters from earlier builds. One is reused only if what it read is unchanged."""

    def __init__(self, results: Results, preset: Preset, stage: Path) -> None:
        self._results = results
        self._stage = stage
        self._cache = None if has_own_metric(results.info.metrics) else results.engine.cache
        self._common_key = digest(
            code_digest(presenting=True),
            versions(),
            families(),  # a newly installed font changes the figures
            presentation_digest(results, preset),
        )
        self._digests: dict[str, str | None] = {}

    def _key(self, page: Page) -> str:
        return digest("chapter", self._common_key, page.path.read_bytes(), dict(page.parameters))

    def has_entry(self, page: Page) -> bool:
        """Say whether this chapter was ever kept. Its tables may have changed since."""
        return self._cache is not None and self._cache.get(self._key(page)) is not None

    def keep(self, page: Page, notebook: NotebookNode, record: str) -> MadeChapter:
        """Store a chapter that has just run, with its files from the stage, and return it."""
        fields = json.loads(record)
        files = fields["files"]
        # A figure whose name was taken is named after what else was in the folder at the time.
        if self._cache and not fields["has_renamed_export"]:
            content = io.BytesIO()
            with zipfile.ZipFile(content, "w") as archive:
                archive.writestr(_RECORD_FILE, record)
                archive.writestr(_NOTEBOOK_FILE, nbformat.writes(notebook))
                for name in files:
                    archive.write(self._stage / name, name)
            self._cache.put(self._key(page), content.getvalue())
        return MadeChapter(notebook, files)

    def restore(self, page: Page) -> MadeChapter | None:
        """Return a chapter and put its files in the stage, or return None if it has to run."""
        content = self._cache.get(self._key(page)) if self._cache else None
        if content is None:
            return None
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            record = json.loads(archive.read(_RECORD_FILE))
            for fields, earlier_digest in record["reads"]:
                if self._digest_now(Read(*fields)) != earlier_digest:
                    return None
            if any((self._stage / name).exists() for name in record["files"]):
                return None  # another chapter has taken one of its names
            archive.extractall(self._stage, record["files"])
            notebook = nbformat.reads(archive.read(_NOTEBOOK_FILE).decode(), as_version=4)
        return MadeChapter(notebook, record["files"])

    def _digest_now(self, read: Read) -> str | None:
        """Return the digest of a read in these results, or None if they no longer have it."""
        if repr(read) not in self._digests:  # most chapters read the same few tables
            try:
                self._digests[repr(read)] = read.digest_in(self._results)
            except InputError:  # such as an attribute that the data has lost
                self._digests[repr(read)] = None
        return self._digests[repr(read)]
