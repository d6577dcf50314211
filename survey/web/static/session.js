// What the browser stores about a session, and whether this tab may act for it.
// The localStorage keys are a stored format: raters' browsers keep them across releases.
const BROWSER_ID_KEY = "survey:browser";
const CURRENT_TOKEN_KEY = "survey:current"; // the session that was last confirmed, in any tab
const CONFIRMATION_KEY = "survey:confirmation"; // in sessionStorage, which is private to a tab

// Web Storage that falls back to memory when the browser blocks it or it is full.
class SafeStorage {
  #name;
  #fallback = new Map();
  isBlocked = false;

  constructor(name) {
    this.#name = name;
  }

  get(key) {
    if (this.#fallback.has(key)) return this.#fallback.get(key);
    try {
      return window[this.#name].getItem(key);
    } catch {
      this.isBlocked = true;
      return null;
    }
  }

  // A null `value` removes the key.
  set(key, value) {
    try {
      if (value === null) window[this.#name].removeItem(key);
      else window[this.#name].setItem(key, value);
      this.#fallback.delete(key);
    } catch {
      this.isBlocked = true;
      this.#fallback.set(key, value);
    }
  }
}

const browserStorage = new SafeStorage("localStorage");
const tabStorage = new SafeStorage("sessionStorage");

function createToken(byteCount) {
  const bytes = [...crypto.getRandomValues(new Uint8Array(byteCount))];
  return bytes.map((byte) => byte.toString(16).padStart(2, "0")).join("");
}

function getOrCreateBrowserId() {
  if (!browserStorage.get(BROWSER_ID_KEY)) browserStorage.set(BROWSER_ID_KEY, createToken(16));
  return browserStorage.get(BROWSER_ID_KEY);
}

function wasReloadedInSession() {
  const [navigation] = performance.getEntriesByType("navigation");
  return navigation?.type === "reload" && tabStorage.get(CONFIRMATION_KEY) !== null;
}

// This tab's view of the session that the browser stores for one study and participant id.
class StoredSession {
  token = null;
  #snapshot;

  constructor(studyKey, participantId) {
    this.storageKey = `survey:${studyKey}:${participantId.toLowerCase()}`;
  }

  #readSnapshot() {
    return `${browserStorage.get(this.storageKey)} ${browserStorage.get(`${this.storageKey}:started`)}`;
  }

  loadToken() {
    this.token = browserStorage.get(this.storageKey);
    this.#snapshot = this.#readSnapshot();
  }

  // A null `token` forgets the session.
  replaceToken(token) {
    if (token !== this.token) this.setWithdrawalCode(null);
    browserStorage.set(this.storageKey, token);
    this.loadToken();
  }

  // Tells other tabs that the server now has the session.
  markStarted() {
    browserStorage.set(`${this.storageKey}:started`, this.token);
    this.loadToken();
  }

  // Whether another tab has started or forgotten a session since `loadToken`.
  isStale() {
    return this.#snapshot !== this.#readSnapshot();
  }

  // Records that the session's rater is at this tab now.
  confirm() {
    browserStorage.set(CURRENT_TOKEN_KEY, this.token);
    tabStorage.set(CONFIRMATION_KEY, JSON.stringify({ token: this.token, time: Date.now() }));
  }

  revokeConfirmation() {
    tabStorage.set(CONFIRMATION_KEY, null);
  }

  isConfirmed() {
    const confirmation = JSON.parse(tabStorage.get(CONFIRMATION_KEY));
    return (
      confirmation?.token === this.token &&
      Date.now() - confirmation.time < IDLE_TIMEOUT_MS &&
      browserStorage.get(CURRENT_TOKEN_KEY) === this.token
    );
  }

  hasPracticed() {
    return browserStorage.get(`${this.storageKey}:practised`) === this.token;
  }

  markPracticed() {
    browserStorage.set(`${this.storageKey}:practised`, this.token);
  }

  // Whether the rater has seen the announcement of the block that starts at `position`.
  hasStartedBlock(position) {
    return browserStorage.get(`${this.storageKey}:block`) === `${this.token} ${position}`;
  }

  markBlockStarted(position) {
    browserStorage.set(`${this.storageKey}:block`, `${this.token} ${position}`);
  }

  getWithdrawalCode() {
    return browserStorage.get(`${this.storageKey}:withdrawal`);
  }

  setWithdrawalCode(code) {
    browserStorage.set(`${this.storageKey}:withdrawal`, code);
  }
}
