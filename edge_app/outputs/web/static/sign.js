// The door sign. The device says what it shows.
import { get, getWorded, play } from "./api.js";
import { find, setText } from "./dom.js";
import { logIn, logOut } from "./session.js";
import { say } from "./words.js";

const TONES = { alert: "bad", thanks: "good", welcome: "", out_of_service: "fault" };
let playing = null;

// Digits alone are a camera's number, so a camera that is called 0 needs the longer form.
export const signAddress = (name) => `#sign${/^\d+$/.test(name) ? "&camera" : ""}=${encodeURIComponent(name)}`;

// As a login takes it: { sign: NAME }, or { sign: NUMBER }.
export function signInAddress() {
  const keys = new URLSearchParams(location.hash.slice(1));
  if (!keys.has("sign")) return null;
  const given = keys.get("camera") ?? (keys.get("sign") || "0");
  return { sign: !keys.has("camera") && /^\d+$/.test(given) ? Number(given) : given };
}

// A number is replaced by the camera's name, so that the sign never follows another camera.
export async function nameTheSign() {
  const given = signInAddress()?.sign ?? null;
  if (typeof given !== "number") return given;
  const name = (await get("status")).cameras[given]?.name;
  if (name !== undefined) location.replace(new URL(signAddress(name), document.URL));
  return name ?? "";
}

export function setSign(tone, words) {
  find("#sign").className = tone;
  setText(find("#sign-words"), words);
  if (tone === "fault") playing = null;
}

export async function showSign(camera, session) {
  find("#lock").hidden = !session.has_password || Boolean(session.sign);
  find("#lock").onclick = () => logIn({ sign: camera });
  find("#sign a").onclick = (event) => {
    if (session.sign) event.preventDefault();
    if (session.sign && confirm(say("endSign"))) logOut();
    else if (!session.sign && document.fullscreenElement) document.exitFullscreen();
  };
  const sign = await getWorded("sign", { camera }).catch((error) =>
    error.status === 404 ? { state: "out_of_service" } : Promise.reject(error));
  playing = ["sign.jpg", { camera }];
  setSign(TONES[sign.state], sign.state === "alert" ? sign.message ?? say("alert", sign.rule) : say(sign.state));
}

play(find("#sign img"), () => !find("#sign").hidden && playing);
