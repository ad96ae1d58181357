// Sorts, filters and pages the ranking, and copies commands. Without this, the page shows every row.
"use strict";

// Set before the body is parsed, so that a ranking of thousands of rows is never laid out whole.
document.documentElement.className = "has-script loading";

const FIRST_ROWS = 15;
const MORE_ROWS = 100;

function enliven(table) {
  const filter = document.getElementById("filter");
  const catalogs = document.getElementById("catalogs");
  const more = document.getElementById("more");
  const rows = Array.from(table.tBodies, (body) => ({
    body,
    name: body.rows[0].cells[0].textContent.toLowerCase(),
    isQuiet: body.classList.contains("quiet"),
    keys: body.dataset.keys.split(" ").map(Number),
  }));
  // At first the catalogs that need nothing stay out of the way, unless there is nothing else.
  catalogs.checked = rows.every((row) => row.isQuiet);
  catalogs.parentElement.hidden = catalogs.checked || !rows.some((row) => row.isQuiet);
  let limit = FIRST_ROWS;

  function show() {
    const wanted = filter.value.trim().toLowerCase();
    const matches = rows.filter((row) => (catalogs.checked || !row.isQuiet) && row.name.includes(wanted));
    const shown = matches.slice(0, limit).map((row) => row.body);
    table.replaceChildren(table.tHead, ...shown, table.tFoot);
    document.getElementById("shown").textContent =
      `Showing ${shown.length.toLocaleString("en")} of ${matches.length.toLocaleString("en")}`;
    more.hidden = shown.length === matches.length;
  }

  function sortBy(button) {
    const heading = button.parentElement;
    const key = button.dataset.key;
    const ascending = heading.ariaSort ? heading.ariaSort === "descending" : key === "name";
    const collator = new Intl.Collator("en", { numeric: true });
    const compare = key === "name"
      ? (left, right) => collator.compare(left.name, right.name)
      : (left, right) => left.keys[key] - right.keys[key];
    rows.sort(ascending ? compare : (left, right) => compare(right, left));
    table.querySelector("[aria-sort]").removeAttribute("aria-sort");
    heading.ariaSort = ascending ? "ascending" : "descending";
    show();
    button.focus();
  }

  for (const button of table.tHead.querySelectorAll("button")) {
    button.addEventListener("click", () => sortBy(button));
  }
  filter.addEventListener("input", show);
  catalogs.addEventListener("change", show);
  more.addEventListener("click", () => {
    limit += MORE_ROWS;
    show();
  });
  show();
}

async function copy(button) {
  const command = button.parentElement.querySelector("code");
  try {
    await navigator.clipboard.writeText(command.textContent);
    button.textContent = "Copied";
    setTimeout(() => (button.textContent = "Copy"), 1500);
  } catch {
    // The browser keeps its clipboard from this page, so the reader has to finish the job.
    getSelection().selectAllChildren(command);
  }
}

document.addEventListener("DOMContentLoaded", () => {
  enliven(document.getElementById("ranking"));
  document.documentElement.classList.remove("loading");
  document.getElementById("advice").addEventListener("click", (event) => {
    if (event.target.matches(".copy")) copy(event.target);
  });
});
