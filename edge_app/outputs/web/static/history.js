// Today's compliance, and the list of events.
import { getJson } from "./api.js";
import { say } from "./words.js";

const PAGE_EVENTS = 24;
const find = (selector) => document.querySelector(selector);
const filters = find("#filters");
let shown = [];
let latestRequest = 0;

function daySpan(day) {
  const next = new Date(Date.parse(day) + 86400000).toISOString().slice(0, 10);
  return { since: day, until: next };
}

export async function showToday(status) {
  const counts = await getJson(`api/counts?${new URLSearchParams(daySpan(status.time.slice(0, 10)))}`);
  const offending = new Map(status.cameras.map((c) => [c.name, c.rules.flatMap((rule) => rule.labels)]));
  const hours = Array.from({ length: 24 }, () => ({ bad: 0, good: 0 }));
  const total = { bad: 0, good: 0 };
  for (const { hour, camera, label, count } of counts) {
    if (!offending.get(camera)?.length) continue; // With no rule there is nothing to comply with.
    const kind = offending.get(camera).includes(label) ? "bad" : "good";
    hours[Number(hour.slice(11, 13))][kind] += count;
    total[kind] += count;
  }
  const describe = ({ good, bad }) => `${good} ${say("compliant")}, ${bad} ${say("notCompliant")}`;
  const everyone = total.good + total.bad;
  find("#compliance").textContent = everyone ? `${Math.floor((100 * total.good) / everyone)}%` : "";
  find("#totals").textContent = find("#chart").ariaLabel = everyone ? describe(total) : say("nobody");

  const tallest = Math.max(1, ...hours.map(({ good, bad }) => good + bad));
  find("#chart").replaceChildren(...hours.map((counted, hour) => {
    const column = document.createElement("div");
    column.title = `${hour}:00  ${describe(counted)}`;
    for (const [kind, count] of Object.entries(counted)) {
      const bar = column.appendChild(document.createElement("i"));
      bar.className = kind;
      bar.style.height = `${(100 * count) / tallest}%`;
    }
    if (hour % 6 === 0) column.appendChild(document.createElement("span")).textContent = `${hour}:00`;
    return column;
  }));
}

export function offerFilters(status) {
  const names = {
    camera: status.cameras.map((camera) => camera.name),
    rule: status.cameras.flatMap((camera) => camera.rules.map((rule) => rule.name)),
  };
  for (const [key, choices] of Object.entries(names)) {
    const all = new Option("", "");
    all.dataset.text = "all";
    filters.elements[key].replaceChildren(all, ...[...new Set(choices)].map((name) => new Option(name, name)));
  }
}

export async function showEvents(count = Math.max(shown.length, PAGE_EVENTS), older = false) {
  const { camera, rule, day } = Object.fromEntries(new FormData(filters));
  const query = new URLSearchParams({ camera, rule, ...(day && daySpan(day)) });
  find("#csv").href = `api/events.csv?${query}`;
  const limit = Math.min(count, 1000);
  const before = older ? shown.at(-1).id : "";
  const request = ++latestRequest;
  const events = await getJson(`api/events?${query}&limit=${limit}&before=${before}`);
  if (request !== latestRequest) return;
  if (!older && events.length && events.length === shown.length && events.every((e, n) => e.id === shown[n].id)) return;
  if (!older) find("#events").replaceChildren();
  shown = older ? [...shown, ...events] : events;
  find("#events").append(...events.map(eventCard));
  find("#no-events").hidden = shown.length > 0;
  find("#more").hidden = events.length < limit;
}

function eventCard(event) {
  const card = find("#event-card").content.cloneNode(true);
  const link = card.querySelector("a");
  if (event.snapshot) link.href = link.firstChild.src = `api/events/${event.id}/snapshot.jpg`;
  card.querySelector("b").textContent = event.rule;
  card.querySelector("span").textContent = event.camera;
  card.querySelector("time").textContent = event.time.slice(0, 19).replace("T", " ");
  return card;
}

filters.addEventListener("change", () => showEvents(PAGE_EVENTS));
find("#more").addEventListener("click", () => showEvents(PAGE_EVENTS, true));
