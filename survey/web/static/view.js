// Updates rater.html, which Gradio provides as `element`.
const SLOW_REQUEST_MS = 400;
const MIN_IMAGE_WIDTH = 256; // smaller images are enlarged to this, and no image beyond its own size
// [label](address), a bare web address, or an email address.
const LINK_PATTERN =
  /\[(?<label>[^\[\]\n]+)\]\((?<target>(?:https?:\/\/|mailto:)(?:[^\s()]|\([^\s()]*\))+)\)|(?<url>(?:https?:\/\/|\bwww\.)(?:[^\s<>"“”()]|\([^\s()]*\))*(?:[^\s<>"“”().,;:!?'’\]]|\([^\s()]*\)))|(?<email>\w[\w.+'-]*@[\w-]+(?:\.[\w-]+)+)/gi;

const page = element.querySelector("#rater");
const query = (selector) => page.querySelector(selector);
const queryAll = (selector) => [...page.querySelectorAll(selector)];

let screenName = "preparing";
let screenShownAt = 0;
let inputTimer;
let keyboardChoice = null;

// Study text is only ever assigned to textContent, never parsed as HTML.
function setText(name, text) {
  query(`[data-text="${name}"]`).textContent = text;
}

// Like setText, but addresses become links. They open in a new tab, which leaves the session open.
function setLinkedText(name, text) {
  const nodes = [];
  let end = 0;
  for (const match of text.matchAll(LINK_PATTERN)) {
    const { label, target, url, email } = match.groups;
    const href = target ?? url?.replace(/^www\./i, "https://$&") ?? `mailto:${email}`;
    const properties = { href, textContent: label ?? match[0], target: "_blank", rel: "noreferrer" };
    nodes.push(text.slice(end, match.index), Object.assign(document.createElement("a"), properties));
    end = match.index + match[0].length;
  }
  query(`[data-text="${name}"]`).replaceChildren(...nodes, text.slice(end));
}

// Not `disabled`, which takes the keyboard focus away from a button.
function setButtonsEnabled(enabled) {
  clearTimeout(inputTimer);
  for (const button of queryAll("button:not(#retry)")) button.setAttribute("aria-disabled", !enabled);
}

function blockDisabledClick(event) {
  if (!event.target.closest('[aria-disabled="true"]')) return;
  event.preventDefault();
  event.stopPropagation();
}

// A choice that the keyboard focused stays focused for the next pair. Focus leaves a clicked one,
// where Space, pressed to scroll, would click it again.
function moveFocus(name) {
  const isKept = name === "trial" && keyboardChoice === document.activeElement && !keyboardChoice.hidden;
  if (!isKept) page.focus({ preventScroll: true });
}

function trackKeyboardFocus(event) {
  keyboardChoice = event.type === "focusin" && event.target.matches("[data-choice]:focus-visible") ? event.target : null;
}

// Every new screen ignores input for INPUT_DELAY_MS, so a double tap cannot act on two screens.
function showScreen(name, footerActions = []) {
  for (const section of queryAll("[data-screen]")) section.hidden = section.dataset.screen !== name;
  for (const button of queryAll(".footer button")) button.hidden = !footerActions.includes(button.dataset.action);
  for (const secret of queryAll('[data-screen][hidden] :is(code, [data-text="totals"])')) secret.textContent = "";
  if (name !== "withdraw") query("#withdrawal-code").value = "";
  if (name !== "done") query("#completion a").removeAttribute("href");
  page.dataset.currentScreen = name;
  moveFocus(name);
  if (name !== screenName) {
    page.scrollIntoView({ block: "nearest" });
    if (page.getBoundingClientRect().top < 0) page.scrollIntoView({ block: "start" });
  }
  if (name === "trial") query('[data-screen="trial"]').scrollIntoView({ block: "nearest" });
  screenName = name;
  screenShownAt = performance.now();
  setButtonsEnabled(false);
  inputTimer = setTimeout(() => setButtonsEnabled(true), INPUT_DELAY_MS);
}

function renderPair(images, prompt, counterText) {
  for (const [side, previousImage] of queryAll(".pair img").entries()) {
    URL.revokeObjectURL(previousImage.src);
    previousImage.replaceWith(images[side]);
  }
  const { naturalWidth, naturalHeight } = images[0];
  page.style.setProperty("--image-width", `${Math.max(naturalWidth, MIN_IMAGE_WIDTH)}px`);
  page.style.setProperty("--aspect-ratio", naturalWidth / naturalHeight);
  setText("count", counterText);
  setText("question", prompt.question);
  setText("caption", prompt.caption);
  query('[data-choice="tie"]').hidden = !prompt.ties;
}

// The banner is fixed to the viewport, so it is visible at any scroll position.
function showBanner(message, { isError = false, onRetry = null } = {}) {
  setText("banner", message);
  query(".banner").classList.toggle("error", isError);
  query(".banner").hidden = false;
  Object.assign(query("#retry"), { hidden: !onRetry, onclick: onRetry });
}

function hideBanner() {
  query(".banner").hidden = true;
}

// Whether part of `target` is in the viewport, and not behind a panel or on a hidden tab.
function isUnobscured(target) {
  const box = target.getBoundingClientRect();
  const top = Math.max(box.top, 0);
  const bottom = Math.min(box.bottom, innerHeight);
  return top < bottom && target.contains(document.elementFromPoint(box.x + box.width / 2, (top + bottom) / 2));
}

page.addEventListener("click", blockDisabledClick, { capture: true });
page.addEventListener("focusin", trackKeyboardFocus);
page.addEventListener("pointerdown", trackKeyboardFocus);
// A held Enter would otherwise answer one pair after another.
page.addEventListener("keydown", (event) => event.key === "Enter" && event.repeat && event.preventDefault());
