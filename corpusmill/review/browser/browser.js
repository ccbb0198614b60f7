// The server draws every page. This script swaps them in place, so that the focus stays, and adds the keys.
const find = (selector) => document.querySelector(selector);
const narrow = matchMedia("(max-width: 860px)");
let latest = 0;
let shownAddress = location.pathname + location.search;

// With `live`, only the parts marked data-live are replaced, so that a slider or a field stays in the user's hands.
async function load(address, { step = "pushState", live = false, body } = {}) {
  const turn = ++latest;
  document.body.ariaBusy = "true";
  const response = await fetch(address, body && { method: "POST", body }).catch(() => null);
  const text = await response?.text();
  if (turn !== latest) return;
  document.body.ariaBusy = "false";
  const page = new DOMParser().parseFromString(text ?? "", "text/html");
  const fault = page.querySelector("#message")?.textContent ?? "corpusmill browse does not answer. Is it still running?";
  Object.assign(find("#fault"), { hidden: !!response?.ok, textContent: response?.ok ? "" : fault });
  if (!response?.ok) return;

  const focused = document.activeElement.id;
  for (const details of document.querySelectorAll("details[id]")) {
    const fresh = page.getElementById(details.id);
    if (fresh) fresh.open = details.open;
  }
  for (const old of document.querySelectorAll(live ? "[data-live], #harm" : "#page")) {
    old.replaceWith(page.getElementById(old.id));
  }
  document.title = page.title;
  if (step) history[address === shownAddress ? "replaceState" : step](null, "", address);
  shownAddress = address;
  if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
  settle();
}

function settle() {
  for (const text of document.querySelectorAll(".searched")) markMatches(text, find("#page").dataset.pattern);
  if (find("[data-unfinished]")) load(shownAddress, { step: null, live: true });
}

function addressOf(form) {
  const fields = [...new FormData(form)].filter(([, value]) => value.trim());
  return `${form.getAttribute("action")}?${new URLSearchParams(fields)}`;
}

// While one trial is on its way, only the last place of the slider is remembered.
let sliding = false;
async function slide(slider) {
  find("#value").value = slider.ariaValueText = slider.dataset.stops.split(" ")[slider.value];
  if (sliding) return;
  sliding = true;
  for (let tried; tried !== addressOf(find("#trial")); ) {
    const isFirstMove = !new URLSearchParams(location.search).has("value");
    await load((tried = addressOf(find("#trial"))), { step: isFirstMove ? "pushState" : "replaceState", live: true });
  }
  sliding = false;
}

let grading = false;
document.addEventListener("submit", async (event) => {
  const form = event.target;
  event.preventDefault();
  if (form.method !== "post") return load(addressOf(form));
  if (grading) return; // a second key must not grade a record that is not yet on the screen
  grading = true;
  await load(shownAddress, { step: null, body: new URLSearchParams(new FormData(form, event.submitter)) });
  grading = false;
  if (find(".grading")) scrollTo(0, 0);
});
document.addEventListener("change", ({ target }) => target.matches("select") && target.form.requestSubmit());
document.addEventListener("input", ({ target }) => target.id === "slider" && slide(target));
document.addEventListener("click", async (event) => {
  const link = event.target.closest("a[data-stay]");
  if (link && !(event.ctrlKey || event.metaKey || event.shiftKey)) {
    event.preventDefault();
    load(link.getAttribute("href"));
  }
  const button = event.target.closest("[data-copy]");
  if (button) {
    const text = document.getElementById(button.dataset.copy);
    getSelection().selectAllChildren(text);
    await navigator.clipboard.writeText(text.textContent);
    button.textContent = "Copied";
    setTimeout(() => (button.textContent = "Copy"), 1500);
  }
});
document.addEventListener("keydown", (event) => {
  const isTyping = event.target.matches("input:not([type=range]), select");
  if (event.key === "Escape" && isTyping) {
    event.preventDefault();
    event.target.blur();
  }
  if (isTyping || event.ctrlKey || event.metaKey || event.altKey) return;
  const bound = [...document.querySelectorAll("[data-key]")].find((element) => element.dataset.key === event.key);
  const links = [...document.querySelectorAll("a.opens")];
  if (bound && !event.repeat) {
    event.preventDefault();
    if (bound.matches("input")) bound.focus(), bound.select();
    else bound.click();
  } else if (links.length && ["j", "k"].includes(event.key)) {
    const next = links[Math.max(links.indexOf(document.activeElement) + (event.key === "j" ? 1 : -1), 0)];
    next?.focus({ preventScroll: true });
    next?.closest("article").scrollIntoView({ block: "nearest" });
  }
});
addEventListener("popstate", () => {
  if (location.pathname + location.search !== shownAddress) load(location.pathname + location.search, { step: null });
});

const fitFilters = () => find("#filters")?.toggleAttribute("open", !narrow.matches);
narrow.addEventListener("change", fitFilters);
fitFilters();
find("#slider")?.focus({ preventScroll: true });
settle();
find(".searched .found")?.scrollIntoView({ block: "center" });
