// The filter of Browse, between its form, the address and the server.

import { $, element } from "./dom.js";

const FIELDS = ["show", "label", "suggested", "reason", "text", "whole", "step"];
const TYPING_MS = 200;
const form = $("#filter");
let typing = null;

export function filterOf(params) {
  return Object.fromEntries(
    FIELDS.map((name) => [name, params.get(name)]).filter(([, value]) => value),
  );
}

export function showFilter(filter) {
  for (const field of form.elements) {
    const value = filter[field.name] ?? (field.name === "show" ? "all" : "");
    if (field.value === value || (typing && field.name === "text")) continue;
    field.value = value;
    // A link from the summary may name a whole set of tags.
    if (field.value !== value) field.add(element("option", { value, selected: true }, value));
  }
  $("#suggested-title").textContent = filter.show === "relabelled" ? "Changed to" : "Suggested";
  $("#unfilter").hidden = !Object.keys(filter).length;
}

// `listener` is given the name and the value of the field that changed.
export function onFilterChange(listener) {
  form.addEventListener("submit", (event) => event.preventDefault());
  form.addEventListener("input", ({ target: { name, value } }) => {
    const tell = () => {
      typing = null;
      listener(name, name === "show" && value === "all" ? "" : value);
    };
    if (name !== "text") return tell();
    clearTimeout(typing);
    typing = setTimeout(tell, TYPING_MS);
  });
}
