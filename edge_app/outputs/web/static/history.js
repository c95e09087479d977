// The filters, which live in the address, and the cards that they choose for.
import { get } from "./api.js";
import { find, make } from "./dom.js";
import { clearEvents, showEvents } from "./events.js";
import { showReport, showToday } from "./reports.js";
import { say } from "./words.js";

const form = find("#filters");
const REPORT_DAYS = 7;
let chosen = Object.fromEntries(new URLSearchParams(location.search));
let status;
let storedNames;

export const addDays = (day, days) => new Date(Date.parse(day) + days * 86400000).toISOString().slice(0, 10);

function offer(key, names) {
  const select = form.elements[key];
  const all = [...new Set([...names, chosen[key]].filter(Boolean))];
  const options = [["", say("all")], ...all.map((name) => [name, name])];
  if (JSON.stringify(options) === select.dataset.options) return;
  select.dataset.options = JSON.stringify(options);
  select.replaceChildren(...options.map(([value, text]) => make("option", { value }, text)));
  select.value = chosen[key] ?? "";
}

// A card that cannot be brought up to date keeps what it has, and says so.
async function fill(card, show) {
  const error = await show().then(() => null, (failure) => failure);
  if (error && error.status === undefined) reportError(error);
  card.hidden = error?.status === 404;
  card.querySelector(".error").hidden = !error;
  card.querySelector(".error").textContent = error ? say(error.status === 400 ? "badDay" : "stale") : "";
}

function span() {
  const isValid = [chosen.from, chosen.to].every((day) => !day || (/^\d{4}-\d\d-\d\d$/.test(day) && Date.parse(day)));
  if (!isValid || chosen.from > chosen.to) throw Object.assign(new Error(), { status: 400 });
  return { camera: chosen.camera, since: chosen.from, until: chosen.to && addDays(chosen.to, 1) };
}

export async function refreshHistory(latest = status) {
  status = latest;
  const today = status.time.slice(0, 10);
  // Asked for once, since it reads all the counts. New names come with the status.
  const names = (storedNames ??= get("names").catch(() => {
    storedNames = null;
    return { cameras: [], rules: [] };
  }));
  await Promise.all([
    fill(find("#today"), () => showToday(today)),
    fill(find("#history"), async () => showEvents({ ...span(), rule: chosen.rule })),
    fill(find("#report"), async () => {
      const { camera, since } = span();
      const last = chosen.to ?? (since > today ? since : today);
      return showReport(camera, since ?? addDays(last, 1 - REPORT_DAYS), last);
    }),
  ]);
  form.hidden = find("#history").hidden;
  offer("camera", [...status.cameras.map((camera) => camera.name), ...(await names).cameras]);
  offer("rule", [...status.cameras.flatMap((camera) => camera.rules.map((rule) => rule.name)), ...(await names).rules]);
}

for (const key of ["from", "to"]) form.elements[key].value = chosen[key] ?? "";
form.addEventListener("submit", (event) => event.preventDefault());
form.addEventListener("change", () => {
  chosen = Object.fromEntries([...new FormData(form)].filter(([, value]) => value));
  const here = new URL(document.URL);
  here.search = new URLSearchParams(chosen);
  history.replaceState(null, "", here);
  clearEvents();
  refreshHistory();
});
