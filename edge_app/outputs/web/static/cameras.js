// The header, the mute, and a card for each camera.
import { call, play } from "./api.js";
import { find, setText } from "./dom.js";
import { openEditor } from "./editor.js";
import { setSign, signAddress } from "./sign.js";
import { say, translate } from "./words.js";

const MANY = 4;
const MANY_PICTURE_MS = 200;
const STATE_TONES = { watching: "good", degraded: "fault", fault: "fault" };
let shownNames = "";

function setPill(pill, tone, words) {
  pill.className = `pill ${tone}`;
  setText(pill, words);
  pill.title = words;
}

function addCards(names) {
  const isMany = names.length > MANY;
  find("main").dataset.cameras = isMany ? "many" : names.length > 1 ? "few" : "one";
  find("#cameras").replaceChildren(...names.map((name) => {
    const card = find("#camera-card").content.firstElementChild.cloneNode(true);
    card.querySelector("h2").textContent = card.querySelector("h2").title = name;
    card.querySelector("button").addEventListener("click", () => attempt(openEditor(name)));
    card.querySelector("a").href = signAddress(name);
    card.querySelector("a").addEventListener("click", () => document.documentElement.requestFullscreen?.());
    return card;
  }));
  names.forEach((camera, number) => {
    const request = ["picture.jpg", { camera, draw: "boxes", width: isMany ? 480 : 960 }];
    const wanted = () => document.body.dataset.screen === "operator" && !find("#editor").open && request;
    play(find("#cameras").children[number].querySelector("img"), wanted, isMany ? MANY_PICTURE_MS : undefined);
  });
  translate();
}

function showCard(card, camera, runtimes) {
  const alerting = camera.alerts.length > 0;
  const tone = alerting ? "bad" : STATE_TONES[camera.state] ?? "";
  const isLooking = camera.state === "watching" || camera.state === "degraded";
  setPill(card.querySelector(".pill"), tone, alerting ? say("alert", camera.alerts.join(", ")) : say(camera.state));
  card.querySelector(".view").className = `view ${tone}`;
  setText(card.querySelector(".reason"), isLooking ? "" : camera.reason || say(camera.state));
  const hasNoRule = !camera.rules.length;
  const rate = isLooking && say("framesPerSecond", Math.round(camera.frames_per_second));
  const facts = hasNoRule ? [say("noRule")] : [rate, ...new Set(Object.values(runtimes))];
  card.querySelector(".facts").classList.toggle("caution", hasNoRule);
  setText(card.querySelector(".facts"), [...facts, camera.scene].filter(Boolean).join(" · "));
}

// It names each camera that is alerting, or is anything but watching.
function showHealth(cameras) {
  const groups = new Map();
  for (const { name, state, alerts } of cameras) {
    for (const key of [state !== "watching" && state, alerts.length && "alerting"].filter(Boolean)) {
      groups.set(key, [...(groups.get(key) ?? []), name]);
    }
  }
  const words = [...groups].map(([key, names]) => say("named", say(key), names.join(", "))).join(" · ");
  const tone = groups.has("fault") || groups.has("degraded") ? "fault" : groups.has("alerting") ? "bad" : "";
  setPill(find("#health"), words ? tone : "good", words || say("healthy"));
}

function showMute(seconds) {
  find("#unmute").hidden = !seconds;
  find("#mute-for").hidden = Boolean(seconds);
  setText(find("#unmute"), say("muted", `${Math.floor(seconds / 60)}:${String(seconds % 60).padStart(2, "0")}`));
}

export function showCameras(status) {
  const names = status.cameras.map((camera) => camera.name);
  if (JSON.stringify(names) !== shownNames) addCards(names);
  shownNames = JSON.stringify(names);
  document.body.classList.remove("offline");
  status.cameras.forEach((camera, number) => showCard(find("#cameras").children[number], camera, status.runtimes));
  showHealth(status.cameras);
  showMute(status.muted_seconds);
  find("#degraded").hidden = !status.degraded;
  setText(find("#degraded"), say("problems", status.degraded));
}

// What cannot be known is a fault, never "no alert".
export function showOffline() {
  document.body.classList.add("offline");
  for (const pill of document.querySelectorAll(".pill")) setPill(pill, "fault", say("offline"));
  setSign("fault", say("offline"));
}

// Whether a change went through. If not, the page says so.
export async function attempt(change) {
  const error = await change.then(() => null, (failure) => failure);
  find("#failure").hidden = !error;
  find("#failure").textContent = error?.message ?? "";
  return !error;
}

const mute = (seconds) => attempt(call("POST", "mute", {}, { seconds }));
find("#unmute").addEventListener("click", () => mute(0));
find("#mute-for").addEventListener("change", ({ target }) => {
  mute(Number(target.value));
  target.value = "";
});
