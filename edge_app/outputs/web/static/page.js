// Chooses the screen (the login, a door sign, or the operator's), and keeps it up to date.
import { getWorded, sleep } from "./api.js";
import { showCameras, showOffline } from "./cameras.js";
import { find } from "./dom.js";
import { refreshHistory } from "./history.js";
import { askForPassword, currentSession, forgetSession } from "./session.js";
import { nameTheSign, showSign, signInAddress } from "./sign.js";
import { switchLanguage, translate } from "./words.js";

const STATUS_MS = 300;
const HISTORY_MS = 5000;
let eventsSeen;
let historyDue = 0;

function showScreen(name) {
  if (name !== document.body.dataset.screen) historyDue = 0;
  document.body.dataset.screen = name;
  find("#sign").hidden = name !== "sign";
  find("#login").hidden = name !== "login";
  find("#health").hidden = name !== "operator";
}

async function refreshOperator() {
  const status = await getWorded("status");
  showScreen("operator");
  showCameras(status);
  // A new event is in the history a moment after it is counted.
  if (eventsSeen !== status.events_seen) historyDue = Math.min(historyDue, performance.now() + STATUS_MS);
  eventsSeen = status.events_seen;
  if (performance.now() >= historyDue) {
    historyDue = performance.now() + HISTORY_MS;
    refreshHistory(status);
  }
}

async function refresh() {
  try {
    const session = await currentSession();
    const camera = session.sign ?? (await nameTheSign());
    if (camera === null) return await refreshOperator();
    showScreen("sign");
    await showSign(camera, session);
  } catch (error) {
    if (error.status === undefined) throw error;
    if (error.status === 401 || error.status === 403) {
      forgetSession();
      showScreen("login");
      await askForPassword();
    } else {
      if (document.body.dataset.screen !== "sign") showScreen(signInAddress() ? "sign" : "operator");
      showOffline();
    }
  }
}

find("#language").addEventListener("click", () => {
  switchLanguage();
  historyDue = 0;
});
translate();
for (;;) {
  await refresh().catch(reportError);
  await sleep(STATUS_MS);
}
