// All rows as cards, to filter, select and decide.

import { go } from "./address.js";
import { $, all, counted, draw, number } from "./dom.js";
import { filterOf, onFilterChange, showFilter } from "./filter.js";
import { focusOn, keepingFocus, screenChanged } from "./input.js";
import { fetchView } from "./link.js";
import { admitsDecision, decide, isSaving, say } from "./outbox.js";
import { pickClass } from "./picker.js";
import { Selection } from "./selection.js";
import { proposeSweep } from "./sweep.js";

let filter = {};
let selection = new Selection();
let page = null; // null while another is being fetched
let wanted = 0; // the page's number
let place = 0; // of the card that the keys act on
let left = null; // how it was when a row was opened, so that the cards stay in their places
let asked = 0;

const cards = () => all("#cards [data-key]");
const view = () => JSON.stringify([filter, wanted]);
const offers = () => JSON.stringify(page?.rows.map(({ offer }) => offer));
const params = (at = wanted) => ({ ...filter, page: at && at + 1, ...selection.params });

export const browse = {
  selector: "#browse",
  commands: {
    keep: () => act("keep"),
    accept: () => act("accept"),
    drop: () => act("drop"),
    clear: () => act("clear"),
    pick: () => act("relabel"),
    toggle,
    space: () => Boolean(focusedRow()) && toggle(focusedRow().key),
    enter: () => (isFiltering() ? point(0) : Boolean(focusedRow()) && open(focusedRow().key)),
    open(key) {
      toggle(key); // back again, after the first click of the two
      open(key);
    },
    "select-page"() {
      const isWhole = page?.rows.every(({ key }) => selection.has(key));
      for (const { key } of page?.rows ?? []) selection.set(key, !isWhole);
      select(selection);
    },
    "select-all": () => select(new Selection(!selection.isAll)),
    escape: () => (isFiltering() ? point(0) : select(new Selection())),
    previous: () => page && wanted > 0 && go("browse", params(wanted - 1)),
    next: () => page && wanted + 1 < page.pages && go("browse", params(wanted + 1)),
    search: () => focusOn($("#filter [name=text]"), { scrolls: true }),
    arrow(key) {
      const across = cards().filter(
        (card, _, [first]) => card.offsetTop === first.offsetTop,
      ).length;
      const move = { ArrowRight: 1, ArrowLeft: -1, ArrowDown: across, ArrowUp: -across }[key];
      point(focusedRow() ? place + move : place);
    },
    refocus: () => point(place, false),
  },

  async enter(_, query) {
    filter = filterOf(query);
    wanted = Math.max(Number.parseInt(query.get("page"), 10) - 1 || 0, 0);
    [selection, page] = [Selection.from(query), null];
    const before = left?.view === view() ? left : null;
    left = null;
    showFilter(filter);
    await load(before?.keys);
    if (!page) return;
    scrollTo(0, before?.scrolled ?? 0);
    place = before?.place ?? 0;
    if (before) point(place, false);
    else if (!isFiltering()) focusOn($("#matches"));
  },

  leave(next) {
    const keys = page?.rows.map(({ key }) => key);
    left =
      keys && location.hash.startsWith("#row")
        ? { view: view(), keys, place, scrolled: scrollY }
        : null;
    if (next !== browse) draw($("#cards"), "");
    page = null;
    asked += 1;
  },

  refresh: () => page && load(page.rows.length ? page.rows.map(({ key }) => key) : null),
  sent: () => browse.refresh(),
};

// With `keys`, those rows stay in their places, even if they no longer pass the filter.
async function load(keys = null) {
  const turn = ++asked;
  const answer = await fetchView("grid", { filter, number: wanted, keys });
  if (turn !== asked) return;
  const before = offers();
  page = answer ?? page ?? { rows: [], html: "", total: 0, hidden: 0, number: wanted, pages: 1 };
  if (!keys || offers() !== before) screenChanged();
  if (!keys) wanted = page.number;
  keepingFocus(
    () => draw($("#cards"), page.html),
    () => $("#matches"),
  );
  const where = page.pages > 1 ? `, page ${number(page.number + 1)} of ${number(page.pages)}` : "";
  $("#matches").textContent =
    `${counted(page.total, "row")}${filter.step ? " of one sweep" : ""}${where}`;
  $("#hidden-rows").hidden = !page.hidden;
  $("#hidden-rows span").textContent =
    `Left out: ${counted(page.hidden, "drawn row")}, as this filter would give their suggestions away.`;
  $("[data-command=previous]").disabled = wanted === 0;
  $("[data-command=next]").disabled = wanted + 1 >= page.pages;
  showSelection();
}

function act(action, label) {
  // A row's card must show its last decision before it is decided again.
  if (!page || isSaving() || !admitsDecision()) return;
  const count = selection.count(page.total);
  const own = count ? page.rows.filter(({ key }) => selection.has(key)) : [focusedRow(true)];
  const row = !selection.isAll && count <= 1 && own[0];
  if (!count && !row) return say("Select some rows first.");
  if (row?.isBlind && action !== "clear") return open(row.key);
  if (action === "relabel" && !label) return pickClass(row || {}, (picked) => act(action, picked));
  const done = () => select(new Selection());
  if (!row || action === "clear") {
    const keys = count ? [...selection.keys] : [row.key];
    return void proposeSweep(
      { action, label, keys, filter: selection.isAll ? filter : null },
      done,
    );
  }
  if (action === "accept" && !row.offer) return say("That row has no suggestion to accept.");
  if (action === "keep" && !row.label) return say("That row's votes are tied. Choose its class.");
  decide("answer", { key: row.key, was: row.was, action, label: label ?? row.offer ?? [] });
  done();
}

function focusedRow(mustBeInView = false) {
  const card = document.activeElement.closest("#cards [data-key]");
  if (!card || (mustBeInView && !isInView(card))) return null;
  return page?.rows.find(({ key }) => key === card.dataset.key);
}

function isInView(card) {
  const { top, bottom } = card.getBoundingClientRect();
  return bottom > 0 && top < $("#browse .dock").getBoundingClientRect().top;
}

const isFiltering = () => $("#filter").contains(document.activeElement);
const open = (key) => go("row", { key });

function toggle(key) {
  if (!page) return;
  selection.set(key, !selection.has(key));
  point(
    page.rows.findIndex((row) => row.key === key),
    false,
  );
  select(selection);
  // A click on the tick itself, or Space there, flips it once more after this.
  setTimeout(showSelection);
}

function point(at, scrolls = true) {
  place = Math.max(0, Math.min(at, cards().length - 1));
  const card = cards()[place];
  focusOn(card ? $("input", card) : $("#matches"));
  if (scrolls) card?.scrollIntoView({ block: "nearest" });
  showSelection();
}

function select(next) {
  selection = next;
  go("browse", params(), { quietly: true });
  showSelection();
}

function showSelection() {
  if (!page) return;
  for (const [at, card] of cards().entries()) {
    $("input", card).checked = selection.has(card.dataset.key);
    for (const control of all("input, a", card)) control.tabIndex = at === place ? 0 : -1;
  }
  const count = selection.count(page.total);
  const elsewhere = count - page.rows.filter(({ key }) => selection.has(key)).length;
  const others = elsewhere > 0 ? `, ${number(elsewhere)} on other pages` : "";
  $("#selection span").textContent = count
    ? `${counted(count, "row")} selected${others}`
    : "No row selected";
  $("#selection button").hidden = !count;
  for (const button of all("#browse .actions button")) {
    button.disabled = !count && button.dataset.command !== "undo";
  }
}

onFilterChange((name, value) => {
  if (!location.hash.startsWith("#browse")) return;
  const isSet = name === "label" || name === "suggested";
  go("browse", { ...filter, [name]: value, ...(isSet && { whole: "" }) });
});
