// Requests to the routes in routes.py, and the cache of prefetched images.
const REQUEST_TIMEOUT_MS = 30_000;
const POLL_INTERVAL_MS = 500;
const NETWORK_ERROR_MESSAGE = "The server did not answer, so that may not be saved. Please try again.";

const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

// An error whose message is written for the rater. Repeating the request can help if `canRetry`.
class RequestError extends Error {
  constructor(message, canRetry = true) {
    super(message);
    this.canRetry = canRetry;
  }
}

// Returns the response's JSON, or a Blob for images. Polls while the study is being created.
async function post(endpoint, body = {}) {
  const root = window.gradio_config.root.replace(/\/$/, "");
  let response, content;
  try {
    response = await fetch(`${root}${ROUTE_PREFIX}/${endpoint}`, {
      method: "POST",
      headers: { "Content-Type": "application/json" },
      body: JSON.stringify(body),
      signal: AbortSignal.timeout(REQUEST_TIMEOUT_MS),
    });
    const isJson = response.headers.get("Content-Type")?.includes("json");
    content = isJson ? await response.json() : new Blob([await response.arrayBuffer()]);
    if (!isJson && endpoint !== "pair") throw new TypeError("Expected JSON");
  } catch {
    throw new RequestError(NETWORK_ERROR_MESSAGE);
  }
  if (response.status === 202) {
    await sleep(POLL_INTERVAL_MS);
    return post(endpoint, body);
  }
  if (!response.ok) {
    const isRejection = [409, 422].includes(response.status);
    throw new RequestError(content.error ?? NETWORK_ERROR_MESSAGE, !isRejection);
  }
  return content;
}

async function decodeImage(blob) {
  const image = Object.assign(new Image(), { src: URL.createObjectURL(blob), alt: "", draggable: false });
  await image.decode();
  return image;
}

async function fetchPair(token, position) {
  const blob = await post("pair", { token, position }); // two PNGs of equal length
  const middle = blob.size / 2;
  const pngs = [blob.slice(0, middle, "image/png"), blob.slice(middle, blob.size, "image/png")];
  return Promise.all(pngs.map(decodeImage));
}

let prefetched = null;

function prefetchPair(token, position) {
  prefetched = { token, position, images: fetchPair(token, position).catch(() => null) };
}

// Returns both images decoded, so that they appear in the same frame.
async function loadPair(token, position) {
  const isPrefetched = prefetched?.token === token && prefetched.position === position;
  const images = isPrefetched ? await prefetched.images : null;
  prefetched = null;
  return images ?? fetchPair(token, position);
}
