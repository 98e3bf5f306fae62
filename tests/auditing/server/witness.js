// Runs in the page before its own scripts, and notes what was on screen when each step was named.

let seen = null;

for (const type of ["keydown", "click"]) {
  addEventListener(
    type,
    (event) => {
      const visible = (selector) =>
        [...document.querySelectorAll(selector)].filter((each) => each.checkVisibility());
      const [subject] = visible(".subject");
      const cards = visible("#cards li");
      const ticked = cards.filter((card) => card.querySelector(":checked"));
      const meant = ticked.length ? ticked : cards.filter((card) => card.matches(":focus-within"));
      const rows = subject ? [subject] : meant;
      seen = {
        rows: rows.map((row) => row.dataset.key),
        offer: rows[0]?.querySelector(".verdict .suggested, .change .suggested")?.textContent,
        swept: Number(visible("#confirm [data-count]")[0]?.textContent ?? 0),
        address: location.hash,
        input: event.key ?? event.target.closest("button")?.dataset.command ?? "option",
        isRepeat: Boolean(event.repeat) || event.detail > 1,
      };
    },
    { capture: true },
  );
}

const makeName = crypto.randomUUID.bind(crypto);
crypto.randomUUID = () => {
  const step = makeName();
  const steps = JSON.parse(sessionStorage.witnessed ?? "{}");
  sessionStorage.witnessed = JSON.stringify({ ...steps, [step]: seen });
  seen = null; // one input makes one step at most
  return step;
};
