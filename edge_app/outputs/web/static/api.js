const TIMEOUT_MS = 5000;
const PICTURE_MS = 85;

export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

export async function get(path) {
  // fetch refuses an address with a password in it, which a kiosk's start page may have.
  const address = new URL(path, location.origin + location.pathname);
  const response = await fetch(address, { signal: AbortSignal.timeout(TIMEOUT_MS) });
  if (!response.ok) throw new Error(`${path}: ${response.status}`);
  return response;
}

export const getJson = async (path) => (await get(path)).json();

// Keeps `image` showing a camera for as long as `cameraNumber()` names one. Single pictures are
// asked for, since a browser allows only six open streams to one host.
export async function play(image, cameraNumber) {
  for (;;) {
    const pause = sleep(PICTURE_MS);
    const number = cameraNumber();
    if (number !== null && !document.hidden) {
      try {
        const picture = await (await get(`api/cameras/${number}/picture.jpg`)).blob();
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
