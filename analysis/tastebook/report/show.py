"""`show`: display what a notebook makes, and export the figures and tables that it names.

Everything is displayed as escaped HTML, so that a model's name or a prompt is never taken for
markup. Inside a tab or a fold, the HTML is collected, and displayed when that ends.
"""

import re
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import matplotlib
import pandas as pd
from IPython.display import display
from matplotlib import pyplot
from matplotlib.figure import Figure

from tastebook.chapters.common.phrases import place
from tastebook.chapters.common.result import Plot
from tastebook.chapters.paper.files import table_files
from tastebook.core.cache import code_digest, digest
from tastebook.core.columns import TIE_RULES
from tastebook.core.data import ALL
from tastebook.core.errors import InputError
from tastebook.core.files import slug
from tastebook.render import canvas, contact_sheet, frames, html, latex
from tastebook.render.blocks import Block, FormattedTable, Heading, Sheet, Text
from tastebook.render.presets import Preset
from tastebook.render.text import formatted_to_csv
from tastebook.report import libraries
from tastebook.report.glossary import Explained
from tastebook.report.output import write_files
from tastebook.results.results import Results
from tastebook.subset import Subset

AnySubset = TypeVar("AnySubset", bound=Subset)

_SIMULATED = "Simulated data. "
_SAFE_FILE_NAME = re.compile(r"[a-z0-9_][a-z0-9_-]{0,199}")
_ONE_COLUMN_INCHES = 4  # a wider figure spans both columns of a paper


class Show:
    """The `show` of one notebook. `folder` is where a build gathers its figures, or None."""

    def __init__(self, results: Results, preset: Preset, folder: Path | None) -> None:
        self._results = results
        self._preset = preset
        self._folder = folder
        self._simulated = results.info.simulated
        # A book has a style sheet. A notebook by itself gets it with its first output.
        self._style = "" if folder else html.style()
        # The HTML of each tab or fold that is open, innermost last.
        self._collecting: list[list[str]] = []
        self._anchor_uses: Counter[str] = Counter()
        self._explained = Explained()
        self._download_uses: Counter[str] = Counter()
        self._models = [model.label for model in results.info.models]
        # The view whose tab is being filled, if the study has several splits.
        self._tab: Subset | None = None
        # What the tables are about, for their downloads. Within a tab, it is the tab's data set.
        datasets = results.info.datasets
        if len(datasets) == 1:
            self._subject = results.info.label(datasets[0].name)
        else:
            self._subject = results.info.title
        self._answer = ""
        # What has been exported, as paths in the output folder, in the order of the page.
        self.exported_files: list[str] = []
        self.has_renamed_export = False

    def __call__(
        self,
        content: Any,
        *,
        name: str | None = None,
        caption: str = "",
        data: pd.DataFrame | None = None,
        news: bool = False,
    ) -> None:
        """Display anything. `open_chapter` describes the arguments."""
        if content is None:
            return
        if isinstance(content, Plot):
            self._plot(content, name or content.name, caption or content.caption, data)
        elif _is_list_of(content, Plot | Sheet):
            for item in content:
                self(item, name=name)
        elif isinstance(content, Sheet):
            self._emit(self._sheet(content, name or content.name))
        elif _is_figure_or_axes(content):
            self._emit(self._figure(content.figure, name, caption, data))
        elif libraries.is_from(content, "seaborn", "Plot"):
            self._emit(self._figure(libraries.draw_seaborn_plot(content), name, caption, data))
        elif isinstance(content, pd.Series | pd.DataFrame):
            frame = pd.DataFrame(content)
            self._own_table(frames.from_frame(frame, caption), name, frame)
        elif libraries.is_from(content, "pandas", "Styler"):
            self._own_table(frames.from_styler(content, caption), name, None)
        elif name is not None:
            raise InputError(
                "show: only a figure, a DataFrame, a Series or a Styler takes a name, and this is "
                f"a {type(content).__name__}. Remove the name, or show a DataFrame of its values."
            )
        else:
            self._without_export(content, caption, news)

    def _without_export(self, content: Any, caption: str, news: bool) -> None:
        if libraries.is_statsmodels_summary(content):
            self._emit(html.preformatted(libraries.undated_text(content), caption))
        elif _is_list_of(content, Block):
            self._blocks(content)
        elif callable(content):  # a part of a chapter, from a notebook of the first release
            content(self._results, self)
        else:
            self._text(str(content), is_answer=news)

    def answer(self, text: str) -> None:
        """Show text that answers the page's question. The first goes on the first page too."""
        self._text(text, is_answer=True)

    def news(self, text: str) -> None:
        """Set the chapter's summary on the book's first page. Only the first text given is used."""
        if not text or self._answer:
            return
        self._answer = text.partition("\n\n")[0]
        # The first page has no tabs, so there the answer must say which data it is about.
        if self._tab and not _names_its_data(self._answer, self._tab):
            self._answer += f" This result is {place(self._tab)}."

    def heading(self, about: str | Subset) -> None:
        """Start a part of the page, under some text or the title of a view."""
        text = about.title + about.unseen_note if isinstance(about, Subset) else str(about)
        self._blocks([Heading(text)])

    def tabs(self, views: Iterable[AnySubset]) -> Iterator[AnySubset]:
        """Yield each view, and put what is shown meanwhile on its tab.

        A view that shows nothing gets no tab, and a single tab gets no tab bar.
        """
        has_several_splits = len(self._results.view().scored_splits()) > 1
        explained_before = self._explained
        explained_after = explained_before
        subject_before = self._subject
        tabs: list[html.Tab] = []
        for view in views:
            # A reader may open any tab first, so each explains its own terms.
            self._explained = explained_before.copy()
            is_one_dataset = len(view.dataset_infos) == 1
            self._tab = view if has_several_splits and is_one_dataset else None
            self._subject = view.title
            with self._collected() as markup:
                yield view
            if markup:
                if not tabs:  # the first tab is open, so the rest of the page can rely on it
                    explained_after = self._explained
                dataset = " ".join(info.name for info in view.dataset_infos)
                tabs.append(html.Tab(view.title + view.unseen_note, "".join(markup), dataset))
        self._subject = subject_before
        self._tab = None
        self._explained = explained_after

        if tabs and has_several_splits:
            self._emit(html.tabs(tabs, self._new_anchor("tabs")))
        else:
            self._emit("".join(tab.markup for tab in tabs))

    @contextmanager
    def fold(self, words: str) -> Iterator[None]:
        """Fold away what is shown within, under some words."""
        explained_before = self._explained.copy()
        with self._collected() as markup:
            yield
        self._explained = explained_before  # the reader may never open it
        self._emit(html.fold(words, "".join(markup)))

    # Text and tables

    def _text(self, text: str, *, is_answer: bool) -> None:
        if is_answer:
            self.news(text)
        if text:
            self._blocks([Text(text)])

    def _own_table(
        self, table: FormattedTable, name: str | None, exact: pd.DataFrame | None
    ) -> None:
        """Show a user's table, and export it if it has a name. `exact` holds its values."""
        self._blocks([table])
        if not name or self._folder is None:
            return
        folder = self._folder.with_name("tables")
        name = self._unused_name(str(name), folder)
        labelled = replace(table, caption=self._labelled(table.caption))
        # The table does not say at which level its intervals are, so the caption gives none.
        self._write(folder, table_files(name, labelled, "confidence"))
        csv = formatted_to_csv(table) if exact is None else frames.exact_csv(exact)
        self._write(folder, {f"{name}.csv": csv})

    def _blocks(self, blocks: list[Block]) -> None:
        self._emit("".join(map(self._markup, blocks)))

    def _markup(self, block: Block) -> str:
        if isinstance(block, Heading):
            return html.heading(block.text, self._new_anchor(block.text))
        if isinstance(block, FormattedTable):
            return self._table(block)
        if isinstance(block, Text):
            definitions = self._explained.new_definitions(block.text)
            return html.paragraphs(block.text, self._models) + html.terms(definitions)
        return html.render(block, links=self._folder is not None, simulated=self._simulated)

    def _table(self, table: FormattedTable) -> str:
        """Return a table's HTML. Its downloads leave the page, so they name their data set."""
        explained = self._explained.copy() if table.folded else self._explained
        caption = table.caption
        # A column may be headed by the bare name of a tie rule.
        headers = [f"{text} rule" if text in TIE_RULES else text for text in table.header]
        spans = [text for text, _ in table.spans]
        definitions = explained.new_definitions("\n".join([caption, *spans, *headers]))

        name = self._new_download_name(table.caption)
        if self._subject not in table.caption:
            table = replace(table, caption=f"{self._subject}. {table.caption}".strip())
        return html.table(table, caption, self._simulated, name=name, definitions=definitions)

    def _new_download_name(self, caption: str) -> str:
        """Return a name for a table's downloads that no other table on this page has."""
        name = html.anchor(self._subject)
        if caption:
            name += "-" + html.anchor(caption.replace(self._subject, ""))
        self._download_uses[name] += 1
        uses = self._download_uses[name]
        return name if uses == 1 else f"{name}--{uses}"

    def _new_anchor(self, text: str) -> str:
        """Return an HTML ID that nothing else on this page has."""
        anchor = f"tb-{html.anchor(text)}"
        self._anchor_uses[anchor] += 1
        uses = self._anchor_uses[anchor]
        return anchor if uses == 1 else f"{anchor}--{uses}"

    # Figures

    def _plot(self, plot: Plot, name: str, caption: str, data: pd.DataFrame | None) -> None:
        """Export a result's figure, and display it if it belongs on the page."""
        if plot.on_page:
            self(plot.ax, name=name, caption=caption, data=data)
            return
        explained_before = self._explained.copy()
        with self._collected():  # and then thrown away
            self(plot.ax, name=name, caption=caption, data=data)
        self._explained = explained_before

    def _figure(
        self, figure: Figure, name: str | None, caption: str, data: pd.DataFrame | None
    ) -> str:
        """Export a figure if it has a name, and return its HTML."""
        pyplot.close(figure)  # or Jupyter would show it a second time
        drawn_rows = [canvas.DRAWN[ax] for ax in figure.axes if ax in canvas.DRAWN]
        if data is None and drawn_rows:
            data = pd.concat(drawn_rows, ignore_index=True)
        # Our plot functions say on the figure that its data is simulated. A user's own may not.
        if not any(rows.attrs.get("simulated") for rows in drawn_rows):
            self._mark_if_simulated(figure, make_room=not figure.get_suptitle())
        caption = self._labelled(caption)
        name, files = self._export(figure, name, caption, data)
        definitions = self._explained.new_definitions(caption)
        return html.figure(files["svg"], caption, name, files) + html.terms(definitions)

    def _sheet(self, sheet: Sheet, name: str | None) -> str:
        """Export a sheet of pictures as one figure, and return its HTML."""
        figure = contact_sheet.draw(sheet, self._preset)
        self._mark_if_simulated(figure, make_room=False)
        caption = self._labelled(sheet.caption)
        name, files = self._export(figure, name, caption, sheet.table)
        return html.sheet(sheet, caption, name, files)

    def _mark_if_simulated(self, figure: Figure, *, make_room: bool) -> None:
        if not self._simulated:
            return
        if make_room:  # a layout leaves room for the figure's title, and for no other text
            size = matplotlib.rcParams["font.size"]
            figure.suptitle("simulated data", x=0.99, ha="right", size=size, color="#555555")
        else:
            figure.text(0.99, 0.99, "simulated data", ha="right", va="top", color="#555555")

    def _labelled(self, caption: str) -> str:
        return (_SIMULATED + caption).strip() if self._simulated else caption

    def _unused_name(self, name: str, folder: Path) -> str:
        """Return a safe file name that nothing in a folder has yet. A taken name gains -2."""
        if not _SAFE_FILE_NAME.fullmatch(name):
            name = slug(name)
        candidate = name
        number = 1
        while (folder / f"{candidate}.tex").exists():
            number += 1
            candidate = f"{name}-{number}"
            self.has_renamed_export = True
        return candidate

    def _export(
        self, figure: Figure, name: str | None, caption: str, data: pd.DataFrame | None
    ) -> tuple[str | None, dict[str, bytes]]:
        """Return the name that a figure was exported under, or None, and its files by suffix."""
        if not name or self._folder is None:
            return None, self._saved(figure, [])
        files = self._saved(figure, ["pdf", "png"])
        name = self._unused_name(str(name), self._folder)
        if data is not None:
            files["csv"] = frames.exact_csv(pd.DataFrame(data))
        is_wide = self._preset.width > _ONE_COLUMN_INCHES
        files["tex"] = latex.figure(name, caption, wide=is_wide).encode()
        self._write(self._folder, {f"{name}.{suffix}": file for suffix, file in files.items()})
        self._write(self._folder, {f"{name}.txt": f"{caption}\n"})
        return name, files

    def _write(self, folder: Path, files: Mapping[str, bytes | str]) -> None:
        write_files(folder, files)
        self.exported_files += [f"{folder.name}/{name}" for name in files]

    def _saved(self, figure: Figure, other_formats: list[str]) -> dict[str, bytes]:
        """Return a figure as SVG and in some other formats, by suffix."""
        cache = self._results.engine.cache
        with warnings.catch_warnings():
            # The audit reports characters that no font has, once, and with the remedy.
            missing_glyph = r"Glyph \d+ .* missing|Matplotlib currently does not support"
            warnings.filterwarnings("ignore", missing_glyph)
            canvas.size(figure, self._preset)
            files = {"svg": canvas.save(figure, "svg", self._preset)}
            for suffix in other_formats:
                save = partial(canvas.save, figure, suffix, self._preset)
                # A PDF is slow to write, and is unchanged if the SVG is.
                code = code_digest(presenting=True)
                key = digest(code, matplotlib.__version__, files["svg"], suffix, self._preset)
                files[suffix] = cache.kept(key, save) if cache else save()
        return files

    # Output

    @contextmanager
    def _collected(self) -> Iterator[list[str]]:
        """Collect the HTML of what is shown within, and display none of it."""
        markup: list[str] = []
        self._collecting.append(markup)
        try:
            yield markup
        finally:
            self._collecting.pop()

    def _emit(self, markup: str) -> None:
        if not markup:
            return
        if self._collecting:
            self._collecting[-1].append(markup)
        else:
            self._display(markup)

    def _display(self, markup: str) -> None:
        # The build reads the answer from the executed notebook, for the first page.
        metadata = {"tastebook": {"news": self._answer}} if self._answer else {}
        output = {"text/html": f'<div class="tb">{self._style}{markup}</div>'}
        display(output, raw=True, metadata=metadata)
        self._style = ""


def _names_its_data(text: str, view: Subset) -> bool:
    """Say whether some text names a view's data set, and its split if it has just one."""
    names = [view.dataset.name]
    if view.split and view.split != ALL:
        names.append(view.split)
    return all(view.info.label(name) in text for name in names)


def _is_list_of(content: object, kind: Any) -> bool:
    return isinstance(content, list) and all(isinstance(item, kind) for item in content)


def _is_figure_or_axes(content: object) -> bool:
    """Say whether something has a matplotlib figure, as axes and seaborn's grids do."""
    if isinstance(content, pd.DataFrame):  # whose `figure` would be a column
        return False
    return isinstance(getattr(content, "figure", None), Figure)
