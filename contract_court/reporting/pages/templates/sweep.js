const table = document.querySelector(".heat");
const body = table.tBodies[0];
const headings = [...table.tHead.rows[0].cells];
const ranked = [...body.rows];

headings.forEach((heading, index) => {
  heading.querySelector("button").addEventListener("click", () => {
    // Names start at A, and damage starts at the worst.
    const [first, second] = index === 0 ? ["ascending", "descending"] : ["descending", "ascending"];
    const order = heading.getAttribute("aria-sort") === first ? second : first;
    const sign = order === "ascending" ? 1 : -1;
    const compare = (a, b) =>
      index === 0 ? a.textContent.localeCompare(b.textContent) : a.dataset.weight - b.dataset.weight;
    headings.forEach((other) => other.removeAttribute("aria-sort"));
    heading.setAttribute("aria-sort", order);
    body.append(...[...ranked].sort((a, b) => sign * compare(a.cells[index], b.cells[index])));
  });
});

const filter = document.querySelector(".filter");
filter.hidden = false;
filter.addEventListener("input", (event) => {
  const wanted = event.target.value.trim().toLowerCase();
  for (const row of ranked) row.hidden = !row.cells[0].textContent.toLowerCase().includes(wanted);
  document.querySelector(".no-match").hidden = ranked.some((row) => !row.hidden);
});
