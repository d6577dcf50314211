// The form's values, and their copy in the URL's query string.

const root = element.querySelector("#demo");
const form = root.querySelector("form");
const fields = form.elements;
const modelCheckboxes = [...form.querySelectorAll("[name=model]")];
// The view is `mode`, because Gradio's API page uses `view`.
const SINGLE_PARAMETERS = ["caption", "mode", "seed", "truncation", "second_caption", "blend"];
const BLEND_PARAMETERS = ["second_caption", "blend"];

function getSelectedModels() {
  return modelCheckboxes.filter((checkbox) => checkbox.checked).map(({ value }) => value);
}

/** Set the form from the URL. The controls themselves reject or clamp an invalid value. */
function loadSettings() {
  const parameters = new URLSearchParams(location.search);
  for (const name of SINGLE_PARAMETERS) {
    if (parameters.has(name)) fields[name].value = parameters.get(name);
  }
  const names = parameters.getAll("model");
  if (modelCheckboxes.some(({ value }) => names.includes(value))) {
    for (const checkbox of modelCheckboxes) checkbox.checked = names.includes(checkbox.value);
  }
}

/** Return `baseUrl` with the form's values in its query string. */
function buildUrl(baseUrl) {
  const url = new URL(baseUrl);
  for (const name of [...SINGLE_PARAMETERS, "model"]) url.searchParams.delete(name);
  for (const name of SINGLE_PARAMETERS) {
    const isUsed = fields.mode.value === "blend" || !BLEND_PARAMETERS.includes(name);
    if (isUsed) url.searchParams.set(name, fields[name].value);
  }
  for (const name of getSelectedModels()) url.searchParams.append("model", name);
  return url.href;
}

function saveSettings() {
  history.replaceState(history.state, "", buildUrl(location.href));
}

/** Return a message for the visitor if the settings cannot be sent, or else null. */
function validateSettings() {
  if (!fields.seed.checkValidity()) {
    return `The seed must be a whole number from 0 to ${Number(fields.seed.max).toLocaleString("en")}.`;
  }
  const hasModels = fields.mode.value === "paper" || getSelectedModels().length > 0;
  return hasModels ? null : "Choose at least one model.";
}
