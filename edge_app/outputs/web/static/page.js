// The cameras, their health and the door sign. Names reach the page only through textContent.
import { getJson, play, sleep } from "./api.js";
import { offerFilters, showEvents, showToday } from "./history.js";
import { say, switchLanguage, translate } from "./words.js";
import { drawZone } from "./zone.js";

const STATUS_MS = 300;
const HISTORY_MS = 5000;
const find = (selector) => document.querySelector(selector);
let status = null;
let online = true;
let historyDue = 0;

// The number of the camera whose door sign the address asks for, as in #sign=0.
function signNumber() {
  const match = location.hash.match(/^#sign(?:=(\d+))?$/);
  return match && status ? Math.min(Number(match[1] ?? 0), status.cameras.length - 1) : null;
}

function addCameras() {
  status.cameras.forEach((camera, number) => {
    const card = find("#camera-card").content.firstElementChild.cloneNode(true);
    card.querySelector("h2").textContent = card.querySelector("img").alt = camera.name;
    card.querySelector("button").addEventListener("click", () => drawZone(camera, number));
    card.querySelector("a").href = `#sign=${number}`;
    card.querySelector("a").addEventListener("click", () => document.documentElement.requestFullscreen?.());
    find("#cameras").append(card);
    play(card.querySelector("img"), () => (signNumber() === null ? number : null));
  });
  find("main").classList.toggle("many", status.cameras.length > 1);
  offerFilters(status);
  translate();
}

// A camera's colour and words. What cannot be known is a fault, never "no alert".
function verdict(camera) {
  if (!online) return ["fault", say("offline")];
  if (camera.state === "fault") return ["fault", say("fault")];
  if (camera.alerts.length) return ["bad", say("alert") + camera.alerts.join(", ")];
  return [{ watching: "good", degraded: "fault" }[camera.state] ?? "", say(camera.state)];
}

function setPill(pill, [kind, words]) {
  pill.className = `pill ${kind}`;
  if (pill.textContent !== words) pill.textContent = words;
}

function showStatus() {
  document.body.classList.toggle("offline", !online);
  const healthy = online && status.healthy;
  setPill(find("#health"), [healthy ? "good" : "fault", say(healthy ? "healthy" : online ? "unhealthy" : "offline")]);
  if (!status) return;
  find("#degraded").hidden = !status.degraded;
  find("#degraded").textContent = say("problems") + status.degraded;
  status.cameras.forEach((camera, number) => {
    const card = find("#cameras").children[number];
    setPill(card.querySelector(".pill"), verdict(camera));
    const rate = Math.round(camera.frames_per_second) + say("framesPerSecond");
    const facts = [rate, ...new Set(Object.values(status.runtimes)), camera.scene];
    card.querySelector("p").textContent = camera.reason || facts.filter(Boolean).join(" · ");
  });
  showSign();
}

function showSign() {
  const camera = status.cameras[signNumber()];
  find("#sign").hidden = !camera;
  if (!camera) return;
  let [kind, words] = verdict(camera);
  if (kind === "bad" && camera.alerts.includes("no-mask")) words = say("wearMask");
  if (kind === "good") {
    const offending = camera.rules.flatMap((rule) => rule.labels);
    const compliant = camera.in_view.length && !camera.in_view.some((label) => offending.includes(label));
    [kind, words] = compliant ? ["good", say("thanks")] : ["", say("welcome")];
  }
  find("#sign").className = kind;
  find("#sign-words").textContent = words;
}

function showHistory() {
  historyDue = performance.now() + HISTORY_MS;
  Promise.all([showToday(status), showEvents()]).then(() => false, () => true).then((failed) => {
    find("#today").hidden = find("#history").hidden = failed;
  });
}

async function refresh() {
  const before = status;
  try {
    status = await getJson("api/status");
    online = true;
  } catch {
    online = false;
    return;
  }
  const layout = (cameras) => JSON.stringify(cameras.map(({ name, rules }) => [name, rules]));
  if (!before) addCameras();
  else if (layout(before.cameras) !== layout(status.cameras)) location.reload();
  // A new event is in the history a moment after it is counted.
  if (before && before.events_seen !== status.events_seen) historyDue = performance.now() + STATUS_MS;
  if (performance.now() >= historyDue && signNumber() === null) showHistory();
}

find("#language").addEventListener("click", () => {
  switchLanguage();
  historyDue = 0;
});
find("#sign a").addEventListener("click", () => document.fullscreenElement && document.exitFullscreen());
translate();
play(find("#sign img"), signNumber);
for (;;) {
  await refresh();
  showStatus();
  await sleep(STATUS_MS);
}
