import { language, say } from "./words.js";

const TIMEOUT_MS = 8000;
const PICTURE_MS = 85;

export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

// `status` is the HTTP status, or 0 if there was no answer.
export class Refusal extends Error {
  constructor(status, errors = [say(status ? "failed" : "offline")]) {
    super(errors.join(" "));
    Object.assign(this, { status, errors });
  }
}

export function address(path, query = {}) {
  const given = new URLSearchParams(Object.entries(query).filter(([, value]) => value));
  return `api/${path}?${given}`;
}

export async function call(method, path, query, body) {
  // fetch refuses an address with a password in it, which a kiosk's start page may have.
  const response = await fetch(new URL(address(path, query), location.origin + location.pathname), {
    method,
    headers: { "X-Requested-With": "page" },
    body: body && JSON.stringify(body),
    signal: AbortSignal.timeout(TIMEOUT_MS),
  }).catch(() => Promise.reject(new Refusal(0)));
  if (response.ok) return response;
  throw new Refusal(response.status, (await response.json().catch(() => ({}))).errors);
}

export const get = async (path, query) => (await call("GET", path, query)).json();
export const getWorded = (path, query) => get(path, { ...query, language: language() });

// Keeps `image` showing what `wanted()` names, if anything. Single pictures are asked for, since a
// browser allows only six open streams to one host.
export async function play(image, wanted, pauseMs = PICTURE_MS) {
  while (image.isConnected) {
    const pause = sleep(pauseMs);
    const request = wanted();
    if (request && !document.hidden) {
      try {
        const picture = await (await call("GET", ...request)).blob();
        const old = image.src;
        image.src = URL.createObjectURL(picture);
        URL.revokeObjectURL(old);
      } catch {
        await sleep(1000);
      }
    }
    await pause;
  }
}
