// The dialog in which clicks on a picture become a rule's zone.
const dialog = document.querySelector("#zone");
const canvas = dialog.querySelector(".canvas");
let corners = [];
let camera;

export function drawZone(chosen, number) {
  camera = chosen;
  corners = [];
  canvas.querySelector("img").src = `api/cameras/${number}/picture.jpg?${Date.now()}`;
  redraw();
  dialog.showModal();
}

function redraw() {
  canvas.querySelector("polygon").setAttribute("points", corners.join(" "));
  canvas.querySelector("path").setAttribute("d", corners.map((corner) => `M${corner}h0`).join(""));
  const rule = camera.rules[0] ?? { name: "zone", labels: ["LABEL"] };
  // JSON is valid YAML, and quotes whatever a name holds.
  dialog.querySelector("textarea").value = corners.length < 3 ? "" : [
    "rules:",
    `  - name: ${JSON.stringify(rule.name)}`,
    `    labels: ${JSON.stringify(rule.labels)}`,
    `    cameras: ${JSON.stringify([camera.name])}`,
    `    zone: [${corners.map(([x, y]) => `[${x}, ${y}]`).join(", ")}]`,
  ].join("\n");
}

canvas.addEventListener("click", (event) => {
  const area = canvas.getBoundingClientRect();
  const share = (offset, side) => Math.round(Math.min(Math.max(offset / side, 0), 1) * 1000) / 1000;
  corners.push([share(event.clientX - area.left, area.width), share(event.clientY - area.top, area.height)]);
  redraw();
});

dialog.querySelector("#undo").addEventListener("click", () => {
  corners.pop();
  redraw();
});
