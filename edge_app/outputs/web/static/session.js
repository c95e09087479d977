// Logging in and out. A login at a sign's address is good for that sign alone.
import { call, get } from "./api.js";
import { find } from "./dom.js";
import { signInAddress } from "./sign.js";
import { say } from "./words.js";

const form = find("#login");
let session = null;

export async function currentSession() {
  if (!session) {
    await useAddressPassword();
    session = await get("session");
    find("#logout").hidden = !session.has_password;
  }
  return session;
}

export function forgetSession() {
  session = null;
}

export async function logIn(body) {
  await call("POST", "session", {}, body);
  forgetSession();
}

// A kiosk's start page may be http://user:password@board/#sign=door.
let addressPassword = decodeURIComponent(new URL(document.URL).password);
async function useAddressPassword() {
  if (!addressPassword) return;
  try {
    await logIn({ password: addressPassword, ...signInAddress() });
  } catch (error) {
    if (!error.status) throw error;
  }
  addressPassword = "";
}

export function askForPassword() {
  find("#login-for-sign").hidden = !signInAddress();
  form.elements.password.focus();
  return new Promise((resolve) => {
    form.onsubmit = async (event) => {
      event.preventDefault();
      const problem = find("#login-error");
      try {
        await logIn({ password: form.elements.password.value, ...signInAddress() });
        form.reset();
        problem.textContent = "";
        delete problem.dataset.text;
        resolve();
      } catch (error) {
        problem.dataset.text = { 401: "wrongPassword", 429: "lockedOut" }[error.status] ?? "offline";
        problem.textContent = say(problem.dataset.text);
        form.elements.password.select();
      }
    };
  });
}

export async function logOut() {
  await call("DELETE", "session");
  location.replace(location.origin + location.pathname);
  forgetSession();
}

find("#logout").addEventListener("click", logOut);
