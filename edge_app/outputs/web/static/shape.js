// A zone or a line on the editor's picture. A click adds a corner, and a corner or the whole can be dragged.
import { find } from "./dom.js";

const GRAB_PIXELS = 18;
const DRAG_PIXELS = 4;
const ARROW_PIXELS = 36;
const svg = find("#editor svg");
let points, isLine, keep, drag;

// With no `given` points, there is nothing to edit.
export function editShape(given, asLine, onChange) {
  [points, isLine, keep] = [given?.map((point) => [...point]), asLine, onChange];
  find("#undo").hidden = find("#clear").hidden = !points;
  draw();
}

function shape(tag, attributes) {
  const element = document.createElementNS(svg.namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return element;
}

const inPixels = () => (points ?? []).map(([x, y]) => [x * svg.clientWidth, y * svg.clientHeight]);

// It points `in`.
function arrow([[x1, y1], [x2, y2]]) {
  const turn = (Math.atan2(x1 - x2, y2 - y1) * 180) / Math.PI;
  return shape("path", { d: `M0 0h${ARROW_PIXELS}m-9 -7l9 7l-9 7`, transform: `translate(${(x1 + x2) / 2} ${(y1 + y2) / 2}) rotate(${turn})` });
}

function draw() {
  const corners = inPixels();
  svg.replaceChildren(
    shape("polygon", { points: corners.join(" ") }),
    ...(isLine && corners.length === 2 ? [arrow(corners)] : []),
    ...corners.map(([cx, cy]) => shape("circle", { cx, cy, r: 7 })),
  );
}

function change(next) {
  points = next.map((point) => point.map((share) => Math.round(Math.min(Math.max(share, 0), 1) * 1000) / 1000));
  keep(points);
  draw();
}

function placeOf(event) {
  const area = svg.getBoundingClientRect();
  return [(event.clientX - area.left) / area.width, (event.clientY - area.top) / area.height];
}

svg.addEventListener("pointerdown", (event) => {
  if (!points) return;
  const [x, y] = placeOf(event);
  const corner = inPixels().findIndex(([cx, cy]) => Math.hypot(cx - x * svg.clientWidth, cy - y * svg.clientHeight) < GRAB_PIXELS);
  drag = { start: [x, y], from: points, corner, isInside: event.target.tagName === "polygon", hasMoved: false };
  svg.setPointerCapture(event.pointerId);
});

svg.addEventListener("pointermove", (event) => {
  if (!drag) return;
  const { start, from, corner, isInside } = drag;
  const shift = placeOf(event).map((share, axis) => share - start[axis]);
  drag.hasMoved ||= Math.hypot(shift[0] * svg.clientWidth, shift[1] * svg.clientHeight) > DRAG_PIXELS;
  if (!drag.hasMoved) return;
  if (corner >= 0) return change(from.map((point, place) => (place === corner ? placeOf(event) : point)));
  if (!isInside) return;
  const within = shift.map((by, axis) => {
    const shares = from.map((point) => point[axis]);
    return Math.min(Math.max(by, -Math.min(...shares)), 1 - Math.max(...shares));
  });
  change(from.map(([x, y]) => [x + within[0], y + within[1]]));
});

svg.addEventListener("pointerup", () => {
  if (drag && !drag.hasMoved && drag.corner < 0 && !(isLine && points.length === 2)) change([...points, drag.start]);
  drag = null;
});

svg.addEventListener("pointercancel", () => (drag = null));
find("#undo").addEventListener("click", () => change(points.slice(0, -1)));
find("#clear").addEventListener("click", () => change([]));
new ResizeObserver(draw).observe(svg);
