"""Write a study's result tables as files."""

from collections.abc import Mapping
from pathlib import Path

from tastebook.render.text import to_csv
from tastebook.results.results import Results


def write_files(folder: Path, files: Mapping[str, bytes | str]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)


def write_results(results: Results, folder: Path, *, published: bool) -> None:
    table = results.published if published else results.table
    write_files(
        folder, {f"{one.name}.csv": to_csv(table(one)) for one in results.engine.downloads()}
    )
