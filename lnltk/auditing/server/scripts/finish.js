// The last step: what will change, and writing the corrected copy.

import { $, call, counted, whenSaved } from "./link.js";

export const finish = {
  section: "#finish",
  leave() {},
  poll: () => call("state").catch(() => null),

  async enter() {
    $("#finish").replaceChildren();
    await whenSaved();
    const answer = await call("finish").catch(() => null);
    if (!answer) return;
    $("#finish").innerHTML = answer.html;
    $("#copy")?.addEventListener("submit", write);
  },
};

async function write(event) {
  event.preventDefault();
  const form = new FormData(event.target);
  const [button, line] = [$("#copy button"), $("#written")];
  button.disabled = true;
  line.textContent = "Writing…";
  try {
    const done = await call("copy", { name: form.get("name"), accept_flags: form.has("accept") });
    const changes = `${counted(done.relabelled, "row")} relabelled and ${done.dropped.toLocaleString("en")} dropped`;
    line.textContent = `Written: ${done.copy}, with ${changes}. The changes are listed in ${done.change_log}.`;
  } catch (error) {
    line.textContent = error.message;
  }
  button.disabled = false;
}
