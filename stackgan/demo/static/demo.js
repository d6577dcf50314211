// Requests images whenever the form changes. Follows settings.js and gallery.js.

const REQUEST_TIMEOUT_MS = 60_000;
const RETRY_DELAYS_MS = [500, 1000, 2000, 4000];
const TYPING_MESSAGE_DELAY_MS = 900;
const URL_SAVE_DELAY_MS = 250; // replaceState is rate-limited, and would compete with painting
const COPY_MESSAGE_MS = 2500;
const MAX_RANDOM_SEED = 1_000_000;

const pageId = crypto.getRandomValues(new Uint32Array(4)).join("-");
const notice = root.querySelector("#notice");
let latestSequence = 0;
let messageTimer, retryTimer, urlTimer;

function showMessage(message, kind) {
  notice.dataset.kind = kind;
  notice.textContent = message;
}

function showNotices(notices) {
  notice.dataset.kind = notices.length ? "correction" : "";
  const lines = notices.map(({ text, changes }) => {
    const summary = createElement("strong", {}, `Showing: ${text}`);
    return createElement("p", {}, summary, " ", createElement("span", {}, changes));
  });
  notice.replaceChildren(...lines);
}

/** Post `body`, and return the response. Reject if the request should be retried. */
async function fetchImages(body) {
  const rootUrl = window.gradio_config.root.replace(/\/$/, "");
  const response = await fetch(`${rootUrl}${IMAGES_PATH}`, {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify({ page_id: pageId, ...body }),
    signal: AbortSignal.timeout(REQUEST_TIMEOUT_MS),
  });
  if (!response.ok && response.status !== 422) throw new Error(`HTTP ${response.status}`);
  return response.json();
}

/** Return the requests of the current view, each with the container for its cards. */
function listRequests(typingIn) {
  const mode = fields.mode.value;
  const seed = fields.seed.valueAsNumber;
  if (mode === "paper") {
    const models = modelCheckboxes.map(({ value }) => value);
    // The examples come first, and the server reuses their images in the collapse test.
    return [[".paper-example", 1], [".paper-collapse", NOISE_COUNT]].flatMap(([selector, count]) =>
      [...root.querySelectorAll(selector)].map((container, index) => ({
        container,
        body: { seed, truncation: 1, models, caption: PAPER_CAPTIONS[index], noise_count: count },
      })),
    );
  }
  const blend = { caption: fields.second_caption.value, weight: fields.blend.valueAsNumber };
  const body = {
    seed,
    truncation: fields.truncation.valueAsNumber,
    models: getSelectedModels(),
    caption: fields.caption.value,
    noise_count: mode === "noises" ? NOISE_COUNT : 1,
    blend: mode === "blend" ? blend : null,
    typing_in: typingIn,
  };
  return [{ container: root.querySelector("#birds"), body }];
}

/** Show `message` at once, or after a pause if the visitor `isTyping`. */
function showProblem(message, kind, isTyping) {
  const show = () => showMessage(message, kind);
  if (isTyping) messageTimer = setTimeout(show, TYPING_MESSAGE_DELAY_MS);
  else show();
}

/**
 * Mark the images as pending, and replace them with those of the current settings.
 * `typingIn` names the caption being typed. `attempt` counts the failures so far.
 */
async function refreshImages({ typingIn = null, attempt = 0 } = {}) {
  const sequence = ++latestSequence;
  clearTimeout(messageTimer);
  clearTimeout(retryTimer);
  root.dataset.mode = fields.mode.value;
  root.querySelector(".truncation output").value = fields.truncation.value;
  if (!attempt && notice.dataset.kind !== "correction") showMessage("", "");
  const requests = listRequests(typingIn);
  for (const { container } of requests) container.ariaBusy = "true";
  const problem = validateSettings();
  if (problem) return showProblem(problem, "error", false);

  for (const { container, body } of requests) {
    const result = await fetchImages({ ...body, sequence }).catch(() => null);
    if (sequence !== latestSequence) return;
    if (!result) {
      showMessage("The server did not answer. Trying again…", "error");
      const delay = RETRY_DELAYS_MS[attempt] ?? RETRY_DELAYS_MS.at(-1);
      retryTimer = setTimeout(() => refreshImages({ typingIn, attempt: attempt + 1 }), delay);
      return;
    }
    if (result.status !== "ok") {
      const kind = result.status === "invalid" ? "error" : "hint";
      return showProblem(result.message, kind, typingIn !== null);
    }
    showCards(container, result.models, body.seed);
    showNotices(result.notices);
  }
}

function applyChange(typingIn = null) {
  refreshImages({ typingIn });
  clearTimeout(urlTimer);
  urlTimer = setTimeout(saveSettings, URL_SAVE_DELAY_MS);
}

async function copyLink({ target: button }) {
  // Without the page's other parameters, which may identify a rater.
  const link = buildUrl(location.origin + location.pathname);
  try {
    await navigator.clipboard.writeText(link);
    button.textContent = "Link copied";
    setTimeout(() => (button.textContent = "Copy link"), COPY_MESSAGE_MS);
  } catch {
    prompt("Copy this link:", link); // the clipboard needs HTTPS or localhost
  }
}

form.addEventListener("input", ({ target, inputType }) => {
  const isTyping = target.tagName === "TEXTAREA" && inputType !== "insertFromPaste";
  applyChange(isTyping ? target.name : null);
});
form.addEventListener("submit", (event) => event.preventDefault());
for (const textarea of form.querySelectorAll("textarea")) {
  // Only if the images are out of date: replacing a card under the pointer would lose its click.
  const finishCaption = () => root.querySelector("#birds").ariaBusy === "true" && refreshImages();
  textarea.addEventListener("change", finishCaption);
  textarea.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.isComposing) return;
    event.preventDefault();
    finishCaption();
  });
}
for (const button of form.querySelectorAll("[data-example]")) {
  button.addEventListener("click", () => {
    fields.caption.value = button.dataset.example;
    applyChange();
  });
}
root.querySelector("#new-seed").addEventListener("click", () => {
  fields.seed.value = Math.floor(Math.random() * MAX_RANDOM_SEED);
  applyChange();
});
root.querySelector("#copy-link").addEventListener("click", copyLink);

loadSettings();
refreshImages();
