// The list of events. A refresh touches only its head, however long it has grown.
import { address, call, get } from "./api.js";
import { attempt } from "./cameras.js";
import { find, make } from "./dom.js";
import { say, translate } from "./words.js";

const PAGE_EVENTS = 24;
const list = find("#events");
let query = null;
let turn = Promise.resolve();

const idOf = (card) => Number(card.dataset.id);

// Requests take turns, so that no click is lost and no answer comes out of order.
function inTurn(step) {
  const done = turn.then(step);
  turn = done.catch(() => {});
  return done;
}

export const clearEvents = () => inTurn(() => list.replaceChildren());

export function showEvents(wanted) {
  return inTurn(async () => {
    query = wanted;
    find("#csv").href = address("events.csv", query);
    const events = await get("events", { ...query, limit: PAGE_EVENTS });
    const oldest = events.length < PAGE_EVENTS ? 0 : events.at(-1).id;
    const leavesGap = list.firstChild && idOf(list.firstChild) < oldest;
    const cards = new Map([...list.children].map((card) => [idOf(card), card]));
    const ids = new Set(events.map((event) => event.id));
    for (const [id, card] of cards) if (leavesGap || (id >= oldest && !ids.has(id))) card.remove();
    if (!list.lastChild || idOf(list.lastChild) > oldest) find("#more").hidden = !oldest;
    events.forEach((event, place) => {
      const card = update(cards.get(event.id) ?? cardFor(event), event);
      if (list.children[place] !== card) list.insertBefore(card, list.children[place]);
    });
    find("#no-events").hidden = events.length > 0;
  });
}

async function showMore() {
  const before = list.lastChild && idOf(list.lastChild);
  const events = await get("events", { ...query, limit: PAGE_EVENTS, before });
  list.append(...events.map((event) => update(cardFor(event), event)));
  find("#more").hidden = events.length < PAGE_EVENTS;
}

function cardFor(event) {
  const card = find("#event-card").content.firstElementChild.cloneNode(true);
  card.dataset.id = event.id;
  card.querySelector("b").textContent = event.rule;
  card.querySelector("span").textContent = event.camera;
  card.querySelector("time").textContent = event.time.slice(0, 19).replace("T", " ");
  card.querySelector(".delete").addEventListener("click", async () => {
    if (confirm(say("confirmDelete")) && (await attempt(call("DELETE", `events/${event.id}`)))) card.remove();
  });
  card.querySelector(".wrong").addEventListener("click", async ({ target }) => {
    const isWrong = target.ariaPressed !== "true";
    if (await attempt(call(isWrong ? "PUT" : "DELETE", `events/${event.id}/wrong`))) target.ariaPressed = isWrong;
  });
  translate(card);
  return card;
}

// A clip arrives some seconds after its event.
function update(card, event) {
  card.querySelector(".wrong").ariaPressed = event.wrong;
  const media = card.querySelector(".media");
  const kind = event.clip ? "clip" : event.snapshot ? "snapshot" : "none";
  if (media.dataset.kind !== kind) {
    media.dataset.kind = kind;
    const picture = `api/events/${event.id}/snapshot.jpg`;
    const clip = { src: `api/events/${event.id}/clip.mp4`, controls: true, muted: true, playsInline: true, preload: "none" };
    media.replaceChildren({
      clip: () => make("video", { ...clip, ...(event.snapshot && { poster: picture }) }),
      snapshot: () => make("a", { href: picture, target: "_blank" }, make("img", { loading: "lazy", src: picture, alt: event.label })),
      none: () => "",
    }[kind]());
  }
  return card;
}

find("#more").addEventListener("click", () => attempt(inTurn(showMore)));
