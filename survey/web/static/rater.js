// The survey's flow. page.py runs this once, after its constants, session.js, api.js and view.js.
const PRACTICE_POSITION = -1;
const REDIRECT_DELAY_MS = 5000;
const SESSION_CHECK_INTERVAL_MS = 1000;
// Down is not a shortcut, because people press it to scroll.
const CHOICES_BY_KEY = { ArrowLeft: "left", ArrowRight: "right", n: "tie", N: "tie" };

function getLinkParameter(name) {
  const parameters = [...new URLSearchParams(location.search)];
  const [, value = ""] = parameters.findLast(([key]) => key.toLowerCase() === name.toLowerCase()) ?? [];
  // An unfilled {{%PLACEHOLDER%}} would give every rater the same id.
  return value.includes("{{") ? "" : value.trim();
}

let participantId;
let resetActions;
let session; // a StoredSession
let progress; // the latest record of progress.py
let displayedPosition;
let isShowingSession = false; // whether the screen is for the session's rater only
let isBusy = false;

const formatWithdrawalCode = (digits) => digits.match(/.{1,4}/g).join(" ");

function formatTotals(totals) {
  const parts = Object.entries(totals).map(([name, count]) => `${name} ${count} ${count === 1 ? "time" : "times"}`);
  return `You chose ${parts.join(" and ")}. One person's totals can differ by chance.`;
}

async function showTrial(position) {
  const images = await loadPair(session.token, position);
  const isPractice = position === PRACTICE_POSITION;
  const counterText = isPractice ? "Practice pair (not counted)" : `Pair ${position + 1} of ${progress.total}`;
  renderPair(images, isPractice ? progress.practice : progress.prompt, counterText);
  Object.assign(query("progress"), { max: progress.total, value: progress.position });
  displayedPosition = position;
  showScreen("trial", ["openWithdrawal", ...resetActions]);
  if (position + 1 < progress.total) prefetchPair(session.token, position + 1);
}

function showAnnouncement() {
  const { number, count } = progress.announcement;
  setText("block", count > 1 ? `Question ${number} of ${count}` : "Your question");
  setText("next-question", progress.prompt.question);
  const opening = number > 1 ? "The question has changed." : "The practice is over.";
  setText("block-hint", `${opening} Please answer this one for the next pairs.`);
  showScreen("announcement", ["openWithdrawal", ...resetActions]);
}

// Redirects only after the last vote, so that a rater who comes back can still withdraw.
function showCompletion(shouldRedirect) {
  const url = progress.completion_url
    ?.replaceAll("{participant}", encodeURIComponent(participantId))
    .replaceAll("{code}", encodeURIComponent(progress.code));
  setText("code", progress.code);
  setText("totals", progress.totals ? formatTotals(progress.totals) : "");
  query("#completion").hidden = !url;
  query("#redirect-notice").hidden = !(url && shouldRedirect);
  showScreen("done", ["openWithdrawal", ...resetActions]);
  if (!url) return;
  query("#completion a").href = url;
  const shownAt = screenShownAt;
  if (shouldRedirect) setTimeout(() => screenShownAt === shownAt && query("#completion a").click(), REDIRECT_DELAY_MS);
}

// Repeats a request until the mirror has its effect.
async function postUntilSaved(endpoint, body) {
  for (;;) {
    const response = await post(endpoint, body);
    if (response.stage !== "saving") return response;
    if (screenName !== "saving") showScreen("saving");
    await sleep(2 * POLL_INTERVAL_MS);
  }
}

const fetchProgress = () => postUntilSaved("progress", { token: session.token ?? createToken(32) });
const hasStarted = ({ stage }) => !["consent", "closed"].includes(stage);

async function showProgress(nextProgress) {
  const wasVoting = screenName === "trial";
  if (nextProgress.stage === "saving") showScreen("saving");
  progress = nextProgress.stage === "saving" ? await fetchProgress() : nextProgress;
  isShowingSession = hasStarted(progress) && !session.isStale() && session.isConfirmed();
  if (!isShowingSession) session.revokeConfirmation();
  query("#storage-warning").hidden = !browserStorage.isBlocked;

  if (progress.stage === "closed") {
    showScreen("closed", ["openWithdrawal"]);
  } else if (progress.stage === "consent") {
    setLinkedText("consent", progress.consent);
    setText("total", `${progress.total} ${progress.total === 1 ? "pair" : "pairs"}`);
    showScreen("consent", ["openWithdrawal"]);
  } else if (!isShowingSession) {
    query('[data-action="declineSession"]').hidden = Boolean(participantId);
    query("#own-link-hint").hidden = !participantId;
    showScreen("returning", ["openWithdrawal"]);
  } else if (progress.stage === "withdrawn") {
    showScreen("withdrawn", resetActions);
  } else if (progress.stage === "done") {
    showCompletion(wasVoting);
  } else if (progress.practice && !session.hasPracticed()) {
    setText("withdrawal-code", formatWithdrawalCode(progress.withdrawal_code));
    query("#remember-code").checked = Boolean(session.getWithdrawalCode());
    showScreen("withdrawal-code");
  } else if (progress.announcement && !session.hasStartedBlock(progress.position)) {
    showAnnouncement();
  } else {
    await showTrial(progress.position);
  }
}

// Shows whichever session the browser has now.
async function resumeSession() {
  isShowingSession = false;
  showScreen("preparing");
  session.loadToken();
  await showProgress(await fetchProgress());
}

async function initializePage() {
  const study = await post("study");
  participantId = getLinkParameter(study.participant_parameter);
  resetActions = participantId ? [] : ["resetSession"];
  for (const item of queryAll(".participant-only")) item.hidden = !participantId;
  for (const item of queryAll(".payment-notice")) item.hidden = !(participantId && study.keep_ids_for_payment);
  session = new StoredSession(study.key, participantId);
  session.loadToken();
  const initialProgress = await fetchProgress();
  // Only a reload in mid-survey resumes without asking who is there.
  if (!wasReloadedInSession() || initialProgress.stage !== "trial") session.revokeConfirmation();
  await showProgress(initialProgress);
}

// Whether another tab changed the session, or its rater may have left.
function isScreenOutdated() {
  return Boolean(progress) && (session.isStale() || (isShowingSession && !session.isConfirmed()));
}

// Runs one task at a time, and never on an outdated screen. A failure offers a retry.
async function runExclusive(requestedTask) {
  if (isBusy) return;
  isBusy = true;
  const task = isScreenOutdated() ? resumeSession : requestedTask;
  if (task !== resumeSession && isShowingSession) session.confirm();
  const previousShownAt = screenShownAt;
  hideBanner();
  setButtonsEnabled(false);
  const slowTimer = setTimeout(() => {
    if (!["preparing", "saving"].includes(screenName)) showBanner("Saving…");
  }, SLOW_REQUEST_MS);
  try {
    await task();
    hideBanner();
  } catch (error) {
    const { message, canRetry } = error instanceof RequestError ? error : new RequestError(NETWORK_ERROR_MESSAGE);
    if (!(error instanceof RequestError)) console.error(error);
    showBanner(message, { isError: true, onRetry: canRetry ? () => runExclusive(task) : null });
  } finally {
    clearTimeout(slowTimer);
    if (screenShownAt === previousShownAt) setButtonsEnabled(true);
    isBusy = false;
  }
}

function submitChoice(choice) {
  if (displayedPosition === PRACTICE_POSITION) {
    return runExclusive(() => {
      session.markPracticed();
      return showProgress(progress);
    });
  }
  const vote = {
    token: session.token,
    position: displayedPosition,
    choice,
    response_ms: Math.min(Math.round(performance.now() - screenShownAt), 2 ** 31 - 1),
    viewport: [innerWidth, innerHeight],
  };
  return runExclusive(async () => showProgress(await post("vote", vote)));
}

async function forgetSession() {
  if (!session.isStale()) session.replaceToken(null);
  await resumeSession();
}

// With `resumeOnly`, the server only looks for the session that this link started.
async function requestSession(resumeOnly) {
  // The stored token may have started since this screen appeared: in another tab, or in a
  // request whose response was lost.
  if (session.token && hasStarted(await fetchProgress())) return resumeSession();
  if (session.isStale()) return resumeSession();
  session.replaceToken(createToken(32));
  session.confirm();
  const response = await post("start", {
    token: session.token,
    browser: getOrCreateBrowserId(),
    prolific_pid: participantId,
    // Prolific's names, or else MTurk's.
    study_id: getLinkParameter("STUDY_ID") || getLinkParameter("hitId"),
    session_id: getLinkParameter("SESSION_ID") || getLinkParameter("assignmentId"),
    resume_only: resumeOnly,
  });
  if (session.isStale()) return resumeSession();
  session.replaceToken(response.token);
  session.markStarted();
  session.confirm();
  await showProgress(response.progress);
}

const actions = {
  startSession: () => requestSession(false),
  resumeByLink: () => requestSession(true),
  declineConsent: () => showScreen("declined", ["goBack"]),

  async acceptWithdrawalCode() {
    session.setWithdrawalCode(query("#remember-code").checked ? progress.withdrawal_code : null);
    if (!progress.instructions) return actions.startPractice();
    setLinkedText("instructions", progress.instructions);
    showScreen("instructions", ["openWithdrawal"]);
  },

  startPractice: () => showTrial(PRACTICE_POSITION),

  async startBlock() {
    session.markBlockStarted(progress.position);
    await showTrial(progress.position);
  },

  async confirmSession() {
    session.confirm();
    await resumeSession();
  },

  declineSession: forgetSession,

  async resetSession() {
    const warning = "This session, and any code shown, cannot be reopened afterwards. Start as a new person?";
    if (screenName === "withdrawn" || confirm(warning)) await forgetSession();
  },

  openWithdrawal() {
    const knownCode = isShowingSession && (progress.withdrawal_code ?? session.getWithdrawalCode());
    query("#withdrawal-code").value = knownCode ? formatWithdrawalCode(knownCode) : "";
    showScreen("withdraw", ["goBack"]);
  },

  goBack: resumeSession,
};

async function withdrawVotes(withdrawalCode) {
  await postUntilSaved("withdraw", { withdrawal_code: withdrawalCode });
  // The code may belong to an earlier session, in which case the stored one continues.
  progress = await fetchProgress();
  showScreen("withdrawn", progress.stage === "withdrawn" ? resetActions : ["goBack"]);
}

function handleKeyDown(event) {
  const choice = CHOICES_BY_KEY[event.key];
  const isForPage = event.target === document.body || page.contains(event.target);
  const hasModifier = event.altKey || event.ctrlKey || event.metaKey;
  if (!choice || screenName !== "trial" || !isForPage || hasModifier || event.repeat) return;
  const button = query(`[data-choice="${choice}"]`);
  if (button.hidden || !isUnobscured(query(".pair"))) return;
  event.preventDefault();
  button.click();
}

function refreshOutdatedScreen() {
  if (isScreenOutdated()) runExclusive(resumeSession);
}

for (const button of queryAll("[data-choice]")) button.onclick = () => submitChoice(button.dataset.choice);
for (const button of queryAll("[data-action]")) button.onclick = () => runExclusive(actions[button.dataset.action]);
query("form").onsubmit = (event) => {
  event.preventDefault();
  const withdrawalCode = query("#withdrawal-code").value;
  runExclusive(() => withdrawVotes(withdrawalCode));
};
document.addEventListener("keydown", handleKeyDown);
window.addEventListener("storage", refreshOutdatedScreen);
setInterval(refreshOutdatedScreen, SESSION_CHECK_INTERVAL_MS);
runExclusive(initializePage);
