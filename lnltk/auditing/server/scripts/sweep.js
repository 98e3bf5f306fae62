// Deciding many rows at once: the server says what would change, and the person confirms that.

import { $ } from "./dom.js";
import { closeDialog, openDialog } from "./input.js";
import { fetchView } from "./link.js";
import { admitsDecision, decide } from "./outbox.js";

const dialog = $("#confirm");
let asked = 0;

// `onConfirmed` is not called if the person cancels.
export async function proposeSweep(selection, onConfirmed = () => {}) {
  const [turn, where] = [++asked, location.hash];
  const wasOpen = dialog.open;
  const preview = await fetchView("preview", selection);
  if (!preview || turn !== asked || where !== location.hash) return;
  if ($("dialog[open]") !== (wasOpen ? dialog : null)) return;
  dialog.innerHTML = preview.html;
  $("#keeps-one")?.addEventListener("change", ({ target }) => {
    $("[data-command=confirm]", dialog)?.remove();
    proposeSweep({ ...selection, keeps_one_duplicate: target.checked }, onConfirmed);
  });
  const confirm = () => {
    if (!$("[data-command=confirm]", dialog) || !admitsDecision()) return;
    closeDialog(dialog);
    decide("sweep", { plan: preview.plan });
    onConfirmed();
  };
  // On the title, so that Enter confirms nothing.
  openDialog(dialog, { confirm }, wasOpen ? $("#keeps-one") : $("h2", dialog));
}
