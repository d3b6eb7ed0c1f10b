"""The built site, in Chromium, from disk and under a sub-path."""

import functools
import json
import re
import shutil
import subprocess
import threading
from contextlib import contextmanager
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pandas as pd
import pytest
from playwright.sync_api import sync_playwright

from helpers import ODD_NAMES, ODD_TITLE, build, need, one, snapshot

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def browser():
    """Start Chromium once. Yield `open_page` for it, whose pages share no cookies or storage."""
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    need(program, "install Chromium to test the book in a browser")
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=program) as chromium,
    ):
        yield functools.partial(open_page, chromium)


@contextmanager
def open_page(chromium, base, **options):
    """Yield a page, and fail on any console message, failed request, or request outside `base`."""
    faults = []

    def guard(route):
        if route.request.url.startswith(base):
            route.continue_()
        else:
            faults.append(route.request.url)
            route.abort()

    with chromium.new_context(**options) as context:
        page = context.new_page()
        page.route(re.compile("^http"), guard)
        page.on("pageerror", lambda error: faults.append(error))
        page.on(
            "console", lambda said: said.type in ("error", "warning") and faults.append(said.text)
        )
        yield page
    assert not faults, faults


def site(book):
    return sorted((book / "html").glob("*.html"))


def test_every_page_of_the_demo_on_a_dark_phone(demo_book, browser):
    assert {path.stem for path in site(demo_book)} >= {
        path.stem for path in (ROOT / "notebooks").glob("*.ipynb")
    } - {
        "summary",
        "changes",
    }
    with browser("file:", viewport={"width": 390, "height": 800}, color_scheme="dark") as page:
        for path in site(demo_book):
            page.goto(path.as_uri())
            assert "Simulated data" in page.inner_text("body")
            assert page.evaluate("document.documentElement.dataset.theme") == "dark"
            assert page.evaluate("document.documentElement.scrollWidth") <= 390, path.name
            assert page.evaluate(
                "[...document.querySelectorAll('.tb img')].every(e => "
                "e.getBoundingClientRect().right <= 390)"
            )
            assert page.locator(".tb-table").count() == page.locator("a[download$='.tex']").count()
            assert page.locator("article :is(h2, h3):not(:has(a.headerlink))").count() == 0
            plain = "e => getComputedStyle(e.parentNode).backgroundColor == 'rgba(0, 0, 0, 0)'"
            assert page.evaluate(f"[...document.querySelectorAll('.tb')].every({plain})"), path.name
            assert page.locator(".stderr, .traceback, .problematic").count() == 0
            assert not re.search(
                r"\b(nan|NaN|None|Traceback)\b|<NA>",
                "".join(page.locator(".tb").all_text_contents()),
            ), path.name
            assert page.evaluate(
                "[...document.images].every(image => image.naturalWidth && image.alt)"
            )
            assert page.locator("figure").count() == page.locator("figure a[href$='.pdf']").count()
            for link in page.evaluate("[...document.querySelectorAll('a[href]')].map(a => a.href)"):
                assert (
                    not link.startswith("file:") or Path(unquote(urlsplit(link).path)).exists()
                ), link


def test_search_from_disk_and_under_a_sub_path(demo_book, browser):
    with ThreadingHTTPServer(
        ("127.0.0.1", 0), functools.partial(SimpleHTTPRequestHandler, directory=demo_book)
    ) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        for base in ((demo_book / "html").as_uri(), f"http://127.0.0.1:{server.server_port}/html"):
            with browser(base) as page:
                page.route("**/favicon.ico", lambda route: route.fulfill())
                page.goto(f"{base}/search.html?q=regression")
                page.click("#search-results a[href*='subgroups']")
                assert "Who a model fails" in page.inner_text("article h1")
                page.goto(f"{base}/methods.html")
                assert page.locator("math").count() > 10
        server.shutdown()


def test_the_first_screen_says_what_the_study_is_and_what_it_found(demo_book, browser):
    with browser("file:", viewport={"width": 1280, "height": 900}) as page:
        page.goto((demo_book / "html/index.html").as_uri())
        assert "tests how well 7 models" in page.locator(".tb p").first.inner_text()
        assert "PersonalNet scores highest" in page.inner_text(".tb p:has(a)")
        for chapter in ("leaderboard", "audit", "subgroups"):
            finding = page.locator(f".tb p:has(a[href='{chapter}.html'])").first
            box = finding.bounding_box()
            assert box["y"] + box["height"] < 900
        assert "PersonalNet" in finding.inner_text()
        assert "55 and over" in finding.inner_text()
        for part in (".tb figure img", ".tb-table"):
            assert page.locator(part).first.is_visible()
        linked = {link.get_attribute("href") for link in page.locator(".tb-contents a").all()}
        assert {"subgroups.html", "gallery.html"} < linked
        assert "Which model agrees best with people?" in page.inner_text(".tb-contents")
        assert "needs an earlier version of this report" in page.text_content("article")


def test_a_tab_opens_and_its_table_downloads(demo_book, browser):
    metrics = pd.read_csv(demo_book / "results/metrics.csv")
    wanted = one(metrics, dataset="simulated_arena", model="crowd_taste", ties="decisive")
    with browser("file:", viewport={"width": 390, "height": 800}) as page:
        page.goto((demo_book / "html/pairwise.html").as_uri())
        page.get_by_text("SimArena", exact=True).first.click()
        files = {}
        for kind in ("csv", "tex"):
            with page.expect_download() as download:
                page.locator(f"a[download$='.{kind}']:visible").first.click()
            files[kind] = Path(download.value.path())
        row = one(pd.read_csv(files["csv"]), Model="CrowdScore")
        assert [row["decisive"], row["decisive, low"]] == [
            round(100 * x, 1) for x in (wanted.value, wanted.ci_low)
        ]
        assert "Simulated data" in files["tex"].read_text("utf-8")
        scroller = page.locator(".tb-scroll:visible").first
        first = scroller.locator("td").first.bounding_box()["x"]
        assert scroller.evaluate("e => { e.scrollLeft = 500; return e.scrollLeft }") > 0
        assert scroller.locator("td").first.bounding_box()["x"] == pytest.approx(first, abs=1)


def test_scrolled_tables_on_a_phone_show_no_part_of_a_number(demo_book, browser):
    faults_at = """async (scroller, left) => {
        scroller.scrollLeft = left;
        await new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)));
        const faults = [];
        for (const cell of scroller.querySelectorAll("td.tb-number:not(:first-child)")) {
            const pinned = cell.parentNode.cells[0];
            const edge = pinned.getBoundingClientRect().right;
            const text = document.createRange();
            text.selectNodeContents(cell);
            const box = text.getBoundingClientRect();
            const isDrawn = getComputedStyle(cell).color != "rgba(0, 0, 0, 0)";
            if (isDrawn && box.left < edge - 1 && box.right > edge) faults.push(cell.textContent);
            if (!isDrawn && !scroller.scrollLeft) faults.push(`blank: ${cell.textContent}`);
            const middle = (box.top + box.bottom) / 2;
            for (let x = pinned.getBoundingClientRect().left + 2; x < edge - 2; x += 3) {
                if (document.elementFromPoint(x, middle - 10)?.closest("td + td")) faults.push(x);
            }
        }
        return faults;
    }"""
    with browser("file:", viewport={"width": 390, "height": 800}) as page:
        page.goto((demo_book / "html/leaderboard.html").as_uri())
        scroller = page.locator(".tb-scroll:visible:has(sup)").first
        scroller.scroll_into_view_if_needed()
        answer = scroller.locator("td.tb-number").first.bounding_box()
        assert answer["x"] + answer["width"] <= 390
        room = scroller.evaluate("e => e.scrollWidth - e.clientWidth")
        assert room > 0
        for left in (*range(0, room, 35), room, 0):
            assert scroller.evaluate(faults_at, left) == []


def test_the_main_table_fits_a_small_laptop(demo_book, browser):
    with browser("file:", viewport={"width": 1200, "height": 800}) as page:
        page.goto((demo_book / "html/leaderboard.html").as_uri())
        scroller = page.locator(".tb-scroll:visible").first
        assert scroller.evaluate("e => e.scrollWidth <= e.clientWidth")


def test_tabs_move_together(demo_book, browser):
    with browser("file:") as page:
        page.goto((demo_book / "html/subgroups.html").as_uri())
        clicked = page.locator(".tb-tabs > label").nth(1)
        twins = page.locator(".tb-tabs > label").get_by_text(clicked.inner_text(), exact=True)
        assert twins.count() > 1
        clicked.click()
        assert twins.evaluate_all("labels => labels.every(label => label.control.checked)")


def test_a_search_result_opens_the_tab_and_the_fold_that_hold_the_word(demo_book, browser):
    hidden_word = """selector => {
        const shown = document.body.innerText.toLowerCase();
        const texts = [...document.querySelectorAll(selector)].map(part => part.textContent);
        const words = texts.join(" ").toLowerCase().match(/(?<= )[a-z]{6,}(?= )/g) ?? [];
        return words.find(word => !shown.includes(word));
    }"""
    with browser("file:") as page:
        for selector in (".tb-panel > p", ".tb-fold > p"):
            for path in site(demo_book):
                page.goto(path.as_uri())
                word = page.evaluate(hidden_word, selector)
                if word:
                    break
            assert word, selector
            page.goto(f"{(demo_book / 'html/search.html').as_uri()}?q={word}")
            page.click(f"#search-results a[href^='{path.name}']")
            page.wait_for_selector(".tb span.highlighted:visible")


def test_one_button_shows_the_code_and_an_image_opens_with_its_prompt(demo_book, browser):
    with browser("file:", viewport={"width": 390, "height": 800}) as page:
        page.goto((demo_book / "html/gallery.html").as_uri())
        (button,) = page.get_by_text("Show code").locator("visible=true").all()
        assert page.locator(".cell_input:visible").count() == 0
        button.click()
        assert page.locator(".cell_input:visible").count() > 0

        picture = page.locator(".tb-pictures > li:visible").first
        picture.click()
        width = picture.locator("img").first.bounding_box()["width"]
        assert page.locator("dialog.tb-enlarged img").first.bounding_box()["width"] > 1.5 * width
        prompt = page.locator("dialog.tb-enlarged small")
        assert prompt.text_content() == picture.locator("small").text_content()
        assert prompt.evaluate("e => e.scrollHeight <= e.clientHeight")


def test_the_leaderboard_of_pairs_has_a_table_and_a_figure(demo_book, browser):
    with browser("file:") as page:
        page.goto((demo_book / "html/leaderboard.html").as_uri())
        tab = "label[data-dataset='simulated_arena'] + .tb-panel"
        lone_tab = ".tb:has(> .tb-subject:has-text('Arena'))"
        pairs = page.locator(f"{tab}, {lone_tab}")
        assert pairs.locator(".tb-table").count() > 0
        assert pairs.locator("figure img").count() > 0


def test_no_two_downloads_share_a_name_or_a_label(demo_book):
    addresses = {}
    labels = []
    for path in site(demo_book):
        text = path.read_text("utf-8")
        for name, address in re.findall(r'<a download="([^"]+)" href="([^"]+)"', text):
            assert name not in addresses
            addresses[name] = address
            labels += re.findall(r"\\label\{(.*?)\}", unquote(address))
        for address in re.findall(r'<a href="([^"]+)" download>', text):
            assert addresses.setdefault(Path(address).name, address) == address
    assert len(set(labels)) == len(labels) > 20


def test_search_finds_every_model(demo_book, browser):
    with browser("file:") as page:
        for model in json.loads((demo_book / "manifest.json").read_text("utf-8"))["models"]:
            page.goto(f"{(demo_book / 'html/search.html').as_uri()}?q={model['label']}")
            page.wait_for_selector(
                "#search-results a[href*='provenance']"
            )  # where it stands in tables alone


def test_the_output_folder(demo_book):
    manifest, files = (
        json.loads((demo_book / "manifest.json").read_text("utf-8")),
        snapshot(demo_book),
    )
    assert set(files) == {*manifest["files"], "manifest.json"}
    assert {"format_version", "inputs", "settings", "seed", "versions"} <= set(manifest)
    assert {name.split("/")[0] for name in files} == {
        "html",
        "notebooks",
        "results",
        "figures",
        "tables",
        "manifest.json",
        "estimates.npz",
    }
    for name, content in files.items():
        assert b"sim_user_" not in content, name
        assert str(demo_book.parent).encode() not in content, name
        assert str(ROOT).encode() not in content, name
        if re.fullmatch(r"figures/.*\.(svg|txt)|tables/.*", name):
            assert b"simulated" in content.lower(), name


def test_an_unchanged_rebuild_changes_nothing(demo_book):
    before = snapshot(demo_book)
    assert "Nothing has changed" in build(demo_book.parent, "-o", demo_book).stderr
    assert snapshot(demo_book) == before


def test_odd_names_show_as_typed(odd_book, browser):
    with browser("file:") as page:
        for name in ("index", "leaderboard", "provenance", "mine"):
            page.goto((odd_book / f"html/{name}.html").as_uri())
            shown = page.locator("article").text_content()
            assert all(model in shown for model in ODD_NAMES[: 1 if name == "mine" else 3]), name
            assert page.locator("article :is(b, u, math)").count() == 0
            assert page.locator(".navbar-brand").first.inner_text().strip() == ODD_TITLE
        assert "<i>from the study's folder</i>" in shown
        page.goto((odd_book / "html/reading.html").as_uri())
        assert f"{ODD_TITLE} has the leader {ODD_NAMES[0]}." in page.inner_text("article")
        assert page.title().endswith(ODD_TITLE)
    assert "'=1+1" in set(pd.read_csv(odd_book / "results/metrics.csv")["model"])


def test_only_chosen_chapters_are_built(odd_book):
    wanted = {
        "index",
        "leaderboard",
        "subgroups",
        "provenance",
        "mine",
        "reading",
        "methods",
        "references",
        "search",
    }
    assert {path.stem for path in site(odd_book)} == wanted


def test_the_site_holds_nothing_of_one_rater(odd_book):
    assert b"one_of_a_kind" in (odd_book / "results/subgroups.csv").read_bytes()
    for name, content in snapshot(odd_book / "html").items():
        assert b"one_of_a_kind" not in content, name
        assert str(odd_book.parent).encode() not in content, name
        assert not name.endswith(".csv") or b"u024" not in content


def test_the_workflows(cli, tmp_path):
    need(shutil.which("actionlint"), "install actionlint to check the workflows")
    assert cli("init", ".", "--pages")[0] == 0
    workflows = [root / ".github/workflows/pages.yml" for root in (tmp_path, ROOT)]
    assert subprocess.run(["actionlint", *workflows], check=False).returncode == 0


@pytest.mark.parametrize(
    "path", sorted((ROOT / "notebooks").glob("*.ipynb")), ids=lambda path: path.stem
)
def test_notebooks_are_stored_without_outputs(path):
    cells = json.loads(path.read_text("utf-8"))["cells"]
    assert not any(cell.get("outputs") for cell in cells)
    assert sum("parameters" in cell["metadata"].get("tags", ()) for cell in cells) == 1
