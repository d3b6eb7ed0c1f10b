"""The contents of the tables folder."""

from dataclasses import replace

from tastebook.render import latex, markdown
from tastebook.render.league import Named
from tastebook.render.macros import headline_numbers
from tastebook.render.prose import methods
from tastebook.render.view import View


def paper_files(view: View, tables: Named) -> dict[str, str]:
    simulated, files = "Simulated data. " if view.info.simulated else "", {}
    for name, table in tables:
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
    return files
