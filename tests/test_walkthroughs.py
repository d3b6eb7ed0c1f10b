"""The manual's walkthroughs run, and print what their pages show."""

import re
import sys

import pytest

import walkthroughs

# seaborn.objects passes a keyword that pandas 3 deprecates. A reader does not see the warning.
SEABORN_WARNING = pytest.mark.filterwarnings(
    "ignore:The copy keyword is deprecated:DeprecationWarning"
)

PAGES = [
    pytest.param("tutorial.md", marks=pytest.mark.slow),
    "reward-models.md",
    pytest.param("own-analysis.md", marks=[pytest.mark.slow, SEABORN_WARNING]),
    "../README.md",
]


@pytest.mark.parametrize("name", PAGES)
def test_a_walkthrough_prints_what_it_shows(name, tmp_path):
    page = walkthroughs.DOCS / name
    text = page.read_text("utf-8")
    assert walkthroughs.run(text, tmp_path) == text, f"Run `python docs/walkthroughs.py {name}`."
    for picture in walkthroughs.pictures(page):
        assert (tmp_path / picture).exists()


def test_the_readme_links_every_page_of_the_manual():
    readme = (walkthroughs.DOCS.parent / "README.md").read_text("utf-8")
    _, table = readme.split("\n## Manual\n")
    for page in walkthroughs.DOCS.glob("*.md"):
        assert f"(docs/{page.name})" in table


def anchors(page):
    """Return the anchors that GitHub gives to a page's headings."""
    code_block = re.compile(r"^```.*?^```", re.MULTILINE | re.DOTALL)
    prose = code_block.sub("", page.read_text("utf-8"))
    headings = re.findall(r"^#+ (.*)", prose, re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_to_a_heading_finds_it():
    for page in [walkthroughs.DOCS.parent / "README.md", *walkthroughs.DOCS.glob("*.md")]:
        for path, anchor in re.findall(r"\]\(([^)#]*)#([^)]+)\)", page.read_text("utf-8")):
            target = page.parent / path if path else page
            assert anchor in anchors(target), f"{page.name} links to {path}#{anchor}"


def test_blocks_share_files_and_variables_and_a_stale_output_is_replaced(tmp_path):
    page = (
        "Save this as `mine.py`:\n\n```python\nsize = 2\n```\n\n"
        "```python\nfrom mine import size\n```\n\n"
        "```bash\nnot run\n```\n\n"
        "```python\nprint(size + 1)\n```\n\n```text\nOUTPUT```\n\n"
        "No output:\n\n```text\nkept\n```\n"
    )
    for stale in ("", "4\n"):
        refreshed = walkthroughs.run(page.replace("OUTPUT", stale), tmp_path)
        assert refreshed == page.replace("OUTPUT", "3\n")
    assert "mine" not in sys.modules


def test_a_command_must_exit_as_the_page_says(tmp_path):
    walkthroughs.run("```sh\ntastebook check \\\n  absent.yml  # exits with 2\n```\n", tmp_path)
    for command in ("tastebook check absent.yml", "tastebook --help  # exits with 1"):
        with pytest.raises(RuntimeError, match="should exit with"):
            walkthroughs.run(f"```sh\n{command}\n```\n", tmp_path)


@pytest.mark.parametrize(
    ("shown", "expected"),
    [
        ("title\n...\n", "title\n...\n"),
        ("...\nk  2  0.75\n...\n", "...\nk  2  0.75\n...\n"),
        ("title\nk  1 −0.1\n...\nend\n", "title\nk  1  0.50\n...\nend\n"),
        ("another title\n...\n", "title\nk  1  0.50\nk  2  0.75\nend\n"),
        ("title\n", "title\nk  1  0.50\nk  2  0.75\nend\n"),
    ],
)
def test_an_excerpt_follows_the_output(shown, expected):
    assert walkthroughs.refreshed(shown, "title\nk  1  0.50\nk  2  0.75\nend\n") == expected
