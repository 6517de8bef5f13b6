const all = (selector, root = document) => [...root.querySelectorAll(selector)];
let isBusy = false;
document.addEventListener("input", () => (isBusy = true));
// A reload would cancel a link that was followed, or a form that was sent, while its answer is on the way.
addEventListener("beforeunload", () => (isBusy = true));

// Work under way. Its result replaces the page, unless that would lose what the visitor is typing.
for (const banner of all(".working")) {
  const poll = async () => {
    const job = await fetch(`/progress/${banner.dataset.job}`).then((reply) => reply.json()).catch(() => null);
    const words = job ? job.progress : "The app does not answer. If it was restarted, open its new address.";
    if (words && words !== banner.children[1].textContent) banner.children[1].textContent = words;
    if (!job || job.running) return setTimeout(poll, job ? 700 : 5000);
    if (!isBusy) return location.reload();
    for (const part of banner.children) part.hidden = !part.hidden;
  };
  setTimeout(poll, 300);
}

for (const form of all("form.needs")) {
  const preview = form.querySelector(".preview");
  let timer;
  let latest = 0;
  const show = async () => {
    const mine = ++latest;
    const fields = new URLSearchParams(new FormData(form));
    fields.delete("form_key");
    const text = await fetch(`/preview?${fields}`).then((reply) => reply.text()).catch(() => "");
    if (mine !== latest) return;
    const deal = new DOMParser().parseFromString(text, "text/html").querySelector("#deal");
    preview.replaceChildren(...(deal ? deal.children : ["The deal could not be worked out. Reload the page."]));
    preview.removeAttribute("aria-busy");
  };
  const changed = () => {
    if (!preview) return;
    latest++;
    preview.setAttribute("aria-busy", "true");
    clearTimeout(timer);
    timer = setTimeout(show, 250);
  };
  const blank = all(".freeze", form).at(-1);
  for (const button of all("[hidden]", form)) button.hidden = false;
  const spare = blank.cloneNode(true);
  blank.remove();
  form.addEventListener("input", changed);
  form.addEventListener("click", (event) => {
    if (event.target.matches(".add")) {
      event.target.before(spare.cloneNode(true));
      event.target.previousElementSibling.querySelector("input").focus();
    } else if (event.target.matches(".remove")) {
      event.target.closest(".freeze").remove();
      isBusy = true;
      changed();
    } else if (event.target.matches(".show")) {
      event.preventDefault();
      changed();
    }
  });
}

for (const form of all("form.trial")) {
  const { table, column } = form.elements;
  const groups = [...column.children];
  const narrow = () => column.replaceChildren(groups[table.selectedIndex] ?? "");
  table.addEventListener("change", narrow);
  narrow();
}

for (const input of all("[data-filters]")) {
  const rows = all(input.dataset.filters);
  input.parentElement.hidden = false;
  input.addEventListener("input", () => {
    const wanted = input.value.trim().toLowerCase();
    for (const row of rows) {
      row.hidden = !`${row.textContent} ${row.dataset.names ?? ""}`.toLowerCase().includes(wanted);
    }
    for (const fold of all("details:has(> .board)")) {
      fold.hidden = !fold.querySelector("li:not([hidden])");
      fold.open = Boolean(wanted);
    }
    document.querySelector(".no-match").hidden = rows.some((row) => !row.hidden);
  });
}
