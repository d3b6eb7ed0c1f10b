// What the book's pages do beyond their style sheet. Every page can be read without this script.
document.addEventListener("DOMContentLoaded", () => {
  const article = document.querySelector("article");
  if (!article) return; // the search page
  const all = (selector, within = article) => [...within.querySelectorAll(selector)];
  const codeFolds = all("div.cell details.hide.above-input");
  const codeButton = document.createElement("button");

  // Tabs

  /** Open, in every tab bar, the tab with this label's title, or else one of its data set. */
  function followTab(chosen) {
    const topBefore = chosen.getBoundingClientRect().top;
    for (const bar of all(".tb-tabs")) {
      const labels = all(":scope > label", bar);
      const sameData = labels.filter((label) => label.dataset.dataset === chosen.dataset.dataset);
      const sameTitle = sameData.find((label) => label.textContent === chosen.textContent);
      const alreadyOpen = sameData.find((label) => label.control.checked);
      const best = sameTitle ?? alreadyOpen ?? sameData[0];
      if (best && !bar.contains(chosen)) best.control.checked = true;
    }
    // Panels further up may have changed height. The clicked tab stays under the pointer.
    scrollBy({ top: chosen.getBoundingClientRect().top - topBefore, behavior: "instant" });
  }

  for (const input of all(".tb-tabs > input")) {
    input.addEventListener("change", () => followTab(input.labels[0]));
  }

  // Code

  function showCode(isShown) {
    article.classList.toggle("tb-code-shown", isShown);
    article.classList.toggle("tb-code-hidden", !isShown);
    codeButton.textContent = isShown ? "Hide code" : "Show code";
    for (const fold of codeFolds) fold.open = isShown;
  }

  if (codeFolds.length) {
    codeButton.className = "tb-code-button";
    codeButton.addEventListener("click", () => showCode(!codeFolds[0].open));
    document.querySelector(".article-header-buttons").prepend(codeButton);
    showCode(false);
  }

  // Search

  /** Open the tabs and folds around an element. */
  function reveal(element) {
    for (let part = element; part !== article; part = part.parentElement) {
      if (codeFolds.includes(part)) showCode(true);
      if (part.matches("details")) part.open = true;
      if (part.matches(".tb-panel")) part.previousElementSibling.control.checked = true;
    }
  }

  // Sphinx marks the words that were searched for, a moment after the page has loaded.
  new MutationObserver((_, observer) => {
    const matches = all("span.highlighted");
    if (!matches.length) return;
    observer.disconnect();
    const inReport = matches.filter((match) => !match.closest(".cell_input"));
    const wanted = inReport.length ? inReport : matches;
    // Backwards, so that each tab bar ends on its first tab with a match.
    [...wanted].reverse().forEach(reveal);
    wanted[0].scrollIntoView({ block: "center", behavior: "instant" });
  }).observe(article, { childList: true, subtree: true });
  // Sphinx takes every page of this theme for the search page, and would mark nothing by itself.
  SphinxHighlight.highlightSearchWords();

  // Tables

  /** Blank the numbers whose start has slid under the pinned column. */
  function blankCoveredNumbers(scroller) {
    for (const row of all("tbody tr", scroller)) {
      const edge = row.cells[0].getBoundingClientRect().right;
      for (const cell of [...row.cells].slice(1)) {
        const padding = parseFloat(getComputedStyle(cell).paddingLeft);
        const isCovered = cell.getBoundingClientRect().left + padding < edge;
        // A cell of prose may be too wide ever to be seen whole, and is not misread when cut.
        const isNumber = cell.matches(".tb-number") || /^[−+<\s]*\d/.test(cell.textContent);
        cell.classList.toggle("tb-covered", isCovered && isNumber);
      }
    }
  }

  for (const scroller of all(".tb-scroll:has(> .tb-table)")) {
    const update = () => blankCoveredNumbers(scroller);
    scroller.addEventListener("scroll", update);
    new ResizeObserver(update).observe(scroller);
  }

  const phone = matchMedia("(max-width: 600px)");
  for (const scroller of all(".tb-scroll[data-answer]")) {
    for (const row of all("tr", scroller)) {
      const answer = row.cells[scroller.dataset.answer];
      const usualNext = answer.nextElementSibling;
      const nextOnPhone = row.cells[scroller.dataset.answerOnPhone];
      const place = () => row.insertBefore(answer, phone.matches ? nextOnPhone : usualNext);
      phone.addEventListener("change", place);
      place();
    }
  }

  // Figures and images

  /** Show copies of some nodes over the page, until a click or Escape. */
  function enlarge(nodes) {
    const dialog = document.createElement("dialog");
    dialog.className = "tb-enlarged";
    const close = document.createElement("button");
    close.textContent = "Close";
    dialog.append(close, ...nodes.map((node) => node.cloneNode(true)));
    dialog.addEventListener("click", (event) => {
      if (event.target === close || event.target === dialog) dialog.close();
    });
    dialog.addEventListener("close", () => dialog.remove());
    document.body.append(dialog);
    dialog.showModal();
  }

  for (const item of all(".tb-plot, .tb-pictures > li")) {
    const open = () => enlarge(item.matches("li") ? [...item.childNodes] : [item]);
    item.dataset.enlarges = "";
    item.tabIndex = 0;
    item.addEventListener("click", open);
    item.addEventListener("keydown", (event) => {
      if (event.key !== "Enter") return;
      event.preventDefault(); // or the same key would press the dialog's Close
      open();
    });
  }
});
