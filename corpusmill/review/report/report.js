const controls = Object.fromEntries(["group", "source", "search"].map((name) => [name, document.getElementById(name)]));
const articles = [...document.querySelectorAll("#documents article")];

// Harmful text waits in a <template>, where neither this search nor the browser's finds it.
function update() {
  const { group, source, search } = controls;
  const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
  const pattern = words.map((word) => word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")).join("|");
  let [sampled, shown, elsewhere] = [0, 0, 0];
  for (const article of articles) {
    const text = article.textContent.toLowerCase();
    const matches = words.every((word) => text.includes(word));
    const { part, reason, source: own } = article.dataset;
    const groups = ["", part === "source" ? "kept" : part, reason, "matched" in article.dataset && "matched"];
    const chosen = groups.includes(group.value) && ["", own].includes(source.value);
    article.hidden = !(matches && chosen);
    sampled += chosen;
    shown += matches && chosen;
    elsewhere += matches && !chosen;
    if (!article.hidden) markMatches(article, pattern);
    article.querySelector(".text")?.classList.toggle("opened", !!article.querySelector(".text .found"));
  }
  const found = `${shown} of the ${sampled} in this sample${elsewhere ? `, and ${elsewhere} in other groups` : ""}`;
  document.getElementById("count").value = words.length ? found : `a sample of ${sampled}`;
}

// The address holds the choice, as #group=...&source=...&search=..., so links and Back restore it.
function followAddress(event) {
  const chosen = new URLSearchParams(location.hash.slice(1));
  if (chosen.has("group")) {
    for (const [name, control] of Object.entries(controls)) control.value = chosen.get(name) ?? "";
  }
  update();
  if (chosen.has("group") && !event.persisted) document.getElementById("documents").scrollIntoView();
}

for (const control of Object.values(controls)) {
  for (const type of ["input", "change"]) {
    control.addEventListener(type, () => {
      const chosen = Object.entries(controls).map(([name, { value }]) => [name, value]);
      history.replaceState(null, "", `#${new URLSearchParams(chosen)}`);
      update();
    });
  }
}
for (const button of document.querySelectorAll(".reveal")) {
  button.addEventListener("click", () => button.replaceWith(button.nextElementSibling.content));
}
document.addEventListener("focusin", (event) => event.target.closest(".text")?.classList.add("opened"));
addEventListener("hashchange", followAddress);
addEventListener("pageshow", followAddress);
