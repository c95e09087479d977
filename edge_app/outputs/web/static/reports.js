// Today's compliance and the report by day. The device does the sums.
import { address, get } from "./api.js";
import { find, make } from "./dom.js";
import { addDays } from "./history.js";
import { say } from "./words.js";

const OUTCOMES = ["not_compliant", "corrected", "compliant"];
const COLUMNS = ["seen", "compliant", "corrected", "not_compliant", "compliance_percent", "events"];
const MAX_BARS = 400;
const MAX_ROWS = 1000;
const AXIS_LABELS = 7;

const percent = (figures) => (figures.compliance_percent === null ? "–" : `${figures.compliance_percent}%`);
const describe = (figures) => say("outcomes", figures.compliant, figures.corrected, figures.not_compliant);
const crossings = (figures) => Object.entries(figures.lines).map(([name, ways]) => say("crossings", name, ways.in, ways.out));
const judged = (figures) => OUTCOMES.reduce((sum, key) => sum + figures[key], 0);

// `bars` are [label, figures]. Where no rule judged anyone, they show how many were seen.
function drawChart(figure, bars, total, labelEvery = Math.ceil(bars.length / AXIS_LABELS)) {
  const keys = judged(total) ? OUTCOMES : ["seen"];
  const tallest = Math.max(1, ...bars.map(([, figures]) => keys.reduce((sum, key) => sum + (figures?.[key] ?? 0), 0)));
  const top = tallest + (tallest % 2);
  const columns = bars.map(([label, figures], place) => {
    const parts = keys.map((key) => make("i", { className: key, style: `height: ${(100 * (figures?.[key] ?? 0)) / top}%` }));
    const title = `${label}  ${figures && judged(figures) ? describe(figures) : say("seenCount", figures?.seen ?? 0)}`;
    return make("div", { title }, ...parts, place % labelEvery ? "" : make("span", {}, label));
  });
  figure.replaceChildren(
    make("div", { className: "scale" }, ...[top, top / 2, 0].map((count) => make("span", {}, count))),
    make("div", { className: "bars", role: "img", ariaLabel: describe(total) }, ...columns),
    make("figcaption", {}, ...[...keys].reverse().map((key) => make("span", {}, make("i", { className: key }), say(key)))),
  );
}

export async function showToday(today) {
  const { periods, total } = await get("report", { since: today, until: addDays(today, 1), by: "hour" });
  find("#compliance").textContent = judged(total) ? percent(total) : "";
  find("#totals").textContent = judged(total) ? describe(total) : say("nobody");
  const hours = Array.from({ length: 24 }, (_, hour) => String(hour).padStart(2, "0") + ":00");
  const bars = hours.map((hour) => [hour, periods.find((period) => period.hour.endsWith(hour))]);
  drawChart(find("#today .chart"), bars, total, 6);
  find("#today .crossings").replaceChildren(...crossings(total).map((words) => make("li", {}, words)));
}

export async function showReport(camera, first, last) {
  const query = { camera, since: first, until: addDays(last, 1) };
  find("#report-csv").href = address("report.csv", query);
  const { rows, periods, total } = await get("report", query);
  find("#report-span").textContent = say("span", first, last) + (rows.length > MAX_ROWS ? say("moreInCsv") : "");

  const byDay = new Map(periods.map((period) => [period.day, period]));
  const count = (Date.parse(last) - Date.parse(first)) / 86400000 + 1;
  const days = count > MAX_BARS ? [...byDay.keys()].slice(-MAX_BARS) : Array.from({ length: count }, (_, n) => addDays(first, n));
  drawChart(find("#report .chart"), days.map((day) => [day.slice(5), byDay.get(day)]), total);

  const hasLines = Object.keys(total.lines).length > 0;
  const line = (tag, cells) => make("tr", {}, ...cells.map((cell) => make(tag, {}, cell)));
  const cellsOf = (figures) => [
    ...COLUMNS.map((key) => (key === "compliance_percent" ? percent(figures) : figures[key])),
    ...(hasLines ? [crossings(figures).join("\n")] : []),
  ];
  find("#report thead").replaceChildren(line("th", ["day", "camera", ...COLUMNS, ...(hasLines ? ["lines"] : [])].map((key) => say(key))));
  find("#report tbody").replaceChildren(...rows.slice(-MAX_ROWS).reverse().map((row) => line("td", [row.day, row.camera, ...cellsOf(row)])));
  find("#report tfoot").replaceChildren(line("td", [say("total"), "", ...cellsOf(total)]));
}
