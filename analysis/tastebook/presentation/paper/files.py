"""The contents of the tables folder."""

from dataclasses import replace

from tastebook.presentation.paper import latex, markdown
from tastebook.presentation.paper.prose import headline_numbers, methods
from tastebook.presentation.paper.tables import paper_tables
from tastebook.presentation.view import View


def paper_files(view: View) -> dict[str, bytes]:
    simulated, files = "Simulated data. " * view.info.simulated, {}
    for name, table in paper_tables(view):
        plain = full = replace(table, caption=simulated + table.caption)
        files[f"{name}.tex"] = latex.render(plain, name, intervals=False)
        if any(cell.detail for row in table.cells for cell in row):
            full = replace(plain, caption=f"{plain.caption} Brackets hold {view.confidence} intervals.")
            files[f"{name}.intervals.tex"] = latex.render(full, f"{name}.intervals", intervals=True)
        files[f"{name}.md"] = markdown.render(full)
    macros = "".join(
        f"\\newcommand{{\\{name}}}{{{latex.escape(text)}}}\n" for name, text in headline_numbers(view).items()
    )
    files["macros.tex"] = (
        f"% {simulated}Headline numbers, with their intervals' ends. Accuracy is in percent.\n{macros}"
    )
    paragraph = methods(view)
    files |= {"methods.tex": f"{latex.escape(paragraph)}\n", "methods.md": f"{markdown.escape(paragraph)}\n"}
    return {name: text.encode() for name, text in files.items()}
