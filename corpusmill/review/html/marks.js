"use strict";
// Marks the matches of a regular expression in an element's text, in place of any earlier ones.
function markMatches(element, pattern) {
  for (const mark of element.querySelectorAll("mark.found")) mark.replaceWith(mark.textContent);
  element.normalize();
  if (!pattern) return;
  const walker = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
  const nodes = [];
  while (walker.nextNode()) nodes.push(walker.currentNode);
  for (const node of nodes) {
    for (const match of [...node.data.matchAll(new RegExp(pattern, "gi"))].reverse()) {
      const found = node.splitText(match.index);
      found.splitText(match[0].length);
      const mark = Object.assign(document.createElement("mark"), { className: "found" });
      found.replaceWith(mark);
      mark.append(found);
    }
  }
}
