// Conveniences only. Every page works without them.

addEventListener("keydown", (event) => {
  if (event.key === "/" && !event.target.closest("input, select, textarea")) {
    event.preventDefault();
    document.querySelector("#search")?.focus();
  }
});

// On a phone the menu scrolls sideways.
const current = document.querySelector("aside [aria-current]");
current?.parentElement.scrollTo(current.offsetLeft - innerWidth / 3, 0);

// A long replay goes on to its next batch by itself.
document.querySelector("form[data-continues]")?.requestSubmit();

const ticks = [...document.querySelectorAll("td.tick input")];
if (ticks.length > 0) {
  const all = Object.assign(document.createElement("input"), { type: "checkbox", ariaLabel: "Select all on this page" });
  const count = () => {
    const ticked = ticks.filter((tick) => tick.checked).length;
    all.checked = ticked === ticks.length;
    all.indeterminate = ticked > 0 && !all.checked;
    document.querySelector("[data-ticked]").textContent = ticked;
    document.querySelector("[data-needs-ticks]").disabled = ticked === 0;
  };
  all.addEventListener("change", () => ticks.forEach((tick) => (tick.checked = all.checked)));
  document.querySelector("th.tick").append(all);
  all.form.addEventListener("change", count);
  addEventListener("pageshow", count);
}

// An upload stays on its page, so that the file of a dry run need not be chosen again for the import.
const upload = document.querySelector("#upload");
const outcome = document.querySelector("#outcome");
upload?.addEventListener("change", () => outcome.replaceChildren());
upload?.addEventListener("submit", async (event) => {
  event.preventDefault();
  const body = new FormData(upload, event.submitter);
  outcome.replaceChildren(document.createElement("progress"));
  upload.inert = true;
  try {
    const answer = await fetch(upload.action, { method: "POST", body });
    const page = new DOMParser().parseFromString(await answer.text(), "text/html");
    outcome.replaceChildren(...(page.querySelector("#outcome") ?? page.querySelector("main")).childNodes);
  } catch {
    outcome.textContent = "No answer came. It is safe to send the file again.";
  }
  upload.inert = false;
});
