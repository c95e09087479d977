// The dialog that edits one camera's rules and lines. Keys that it does not show are kept as they are.
import { address, call, get } from "./api.js";
import { find, make } from "./dom.js";
import { editShape } from "./shape.js";
import { language, say } from "./words.js";

const DAYS = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"];
const dialog = find("#editor");
let camera, choices, draft, chosen;

const isLine = (entry) => draft.lines.includes(entry);
const isHere = (entry) => !entry.cameras?.length || entry.cameras.includes(camera);
const entriesHere = () => [...draft.rules, ...draft.lines].filter((entry) => isHere(entry) || entry === chosen);

export async function openEditor(name = camera) {
  camera = name;
  [draft, choices] = await Promise.all([get("rules"), get("choices")]);
  dialog.querySelector("h2").textContent = say("rulesOf", camera);
  dialog.querySelector("img").src = address("picture.jpg", { camera, draw: "none", at: Date.now() });
  find("#reset").hidden = !draft.edited.length;
  complain([]);
  chosen = undefined;
  choose(entriesHere()[0]);
  if (!dialog.open) dialog.showModal();
}

function choose(entry) {
  chosen = entry;
  showFields();
  const key = isLine(entry) ? "points" : "zone";
  find("#shape-help").textContent = entry ? say(isLine(entry) ? "lineHelp" : "zoneHelp") : "";
  editShape(entry && (entry[key] ?? []), isLine(entry), (points) => {
    if (key === "zone" && otherCameras().length) splitOff();
    set(key, points);
  });
}

const otherCameras = () => (chosen.cameras ?? choices.cameras).filter((name) => name !== camera);

// A zone suits one camera's picture, so the others keep the rule as it is, and this one gets a copy.
function splitOff() {
  const copy = { ...structuredClone(chosen), name: `${chosen.name} (${camera})`, cameras: [camera] };
  chosen.cameras = otherCameras();
  draft.rules.push((chosen = copy));
  showFields();
}

function showFields() {
  showEntries();
  const button = make("button", { type: "button", id: "remove", onclick: remove }, say("remove"));
  const fields = !chosen ? [make("p", { className: "caution" }, say("noRule"))] : [...(isLine(chosen) ? lineFields() : ruleFields()), button];
  find("#fields").replaceChildren(...fields);
}

function showEntries() {
  find("#entries").replaceChildren(...entriesHere().map((entry) =>
    make("button", { type: "button", ariaPressed: entry === chosen, onclick: () => choose(entry) }, `${isLine(entry) ? "⟋ " : ""}${entry.name}`)));
}

// An empty value gives the key its default.
function set(key, value) {
  if (value === "" || value.length === 0) delete chosen[key];
  else chosen[key] = value;
}

const labelled = (key, control) => make("label", {}, make("span", {}, say(key)), control);

function textField(key, value, keep, properties = {}) {
  return labelled(key, make("input", { name: key, value: value ?? "", oninput: ({ target }) => keep(target.value.trim()), ...properties }));
}

function numberField(key, placeholder) {
  return textField(key, chosen[key], (text) => set(key, text), { type: "number", min: 0, step: "any", placeholder });
}

function choiceField(key, values, wordFor = say) {
  const options = values.map((value) => make("option", { value, selected: value === chosen[key] }, wordFor(value)));
  return labelled(key, make("select", { name: key, onchange: ({ target }) => set(key, target.value) }, ...options));
}

function ticksField(key, values, legend, wordFor = (value) => value) {
  const keep = () => set(key, [...ticks.querySelectorAll(":checked")].map((box) => box.value));
  const ticks = make("div", { className: "chips", onchange: keep }, ...values.map((value) =>
    make("label", {}, make("input", { type: "checkbox", name: key, value, checked: chosen[key]?.includes(value) }), wordFor(value))));
  return make("fieldset", {}, make("legend", {}, say(legend)), ticks);
}

function sharedFields(labels, legend) {
  const rename = (name) => {
    if (isLine(chosen)) for (const rule of draft.rules) if (rule.crosses === chosen.name) rule.crosses = name;
    chosen.name = name;
    showEntries();
  };
  return [
    textField("name", chosen.name, rename),
    ticksField("labels", labels, legend),
    choices.cameras.length > 1 ? ticksField("cameras", choices.cameras, "onCameras") : "",
  ];
}

const anchorField = () => choiceField("anchor", ["centre", "bottom", "top"]);
const lineFields = () => [...sharedFields(choices.objects, "countLabels"), anchorField()];

function ruleFields() {
  const keepMessage = (text) => {
    const message = Object.entries({ ...chosen.message, [language()]: text }).filter(([, words]) => words);
    set("message", message.length ? Object.fromEntries(message) : "");
  };
  const lines = draft.lines.filter(isHere).map((line) => line.name);
  const crossing = () => [
    choiceField("crosses", [...new Set(["", ...lines, chosen.crosses ?? ""])], (name) => name || "–"),
    choiceField("direction", ["both", "in", "out"]),
  ];
  return [
    ...sharedFields(choices.labels, "alertLabels"),
    textField("hours", chosen.hours?.join(", "), (text) => set("hours", text.split(/[,，]/).map((span) => span.trim()).filter(Boolean)), { placeholder: say("hoursHint") }),
    ticksField("days", DAYS, "onDays", say),
    textField("message", chosen.message?.[language()], keepMessage, { maxLength: 200 }),
    make("details", {}, make("summary", {}, say("advanced")), make("div", { className: "pairs" },
      numberField("dwell_seconds", 0.4), numberField("cooldown_seconds", 0), numberField("min_score", ""), anchorField(),
      ...(lines.length || chosen.crosses ? crossing() : []))),
  ];
}

function add(entries, stem) {
  let number = 1;
  while (entries.some((entry) => entry.name === `${stem} ${number}`)) number++;
  entries.push({ name: `${stem} ${number}`, cameras: [camera] });
  choose(entries.at(-1));
}

// What other cameras share is taken off this one only.
function remove() {
  const others = otherCameras();
  const entries = isLine(chosen) ? draft.lines : draft.rules;
  if (others.length) chosen.cameras = others;
  else entries.splice(entries.indexOf(chosen), 1);
  chosen = undefined;
  choose(entriesHere()[0]);
}

function complain(errors, isStale = false) {
  const named = (error) => error.replace(/^(rules|lines)\[(\d+)\]\.?(\w*)[^:]*/, (_, kind, place, key) =>
    [draft[kind][place].name, key && say(key)].filter(Boolean).join(" · "));
  find("#complaints").replaceChildren(...errors.map((error) => make("li", {}, named(error))));
  find("#reload").hidden = !isStale;
}

async function send(method, query, body) {
  try {
    await call(method, "rules", { ...query, language: language() }, body);
    dialog.close();
  } catch (error) {
    complain(error.errors, error.status === 409);
  }
}

dialog.querySelector("form").addEventListener("submit", (event) => {
  event.preventDefault();
  send("PUT", {}, draft);
});
find("#reset").addEventListener("click", () => confirm(say("confirmReset")) && send("DELETE", { revision: draft.revision }));
find("#reload").addEventListener("click", () => openEditor());
find("#cancel").addEventListener("click", () => dialog.close());
find("#add-rule").addEventListener("click", () => add(draft.rules, say("rule")));
find("#add-line").addEventListener("click", () => add(draft.lines, say("line")));
