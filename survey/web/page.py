"""The rater's page. It is the same static HTML for every study, so /config reveals nothing."""

import json
from pathlib import Path

import gradio as gr

from survey.models import IDLE_TIMEOUT_SECONDS, INPUT_DELAY_MS
from survey.web.routes import ROUTE_PREFIX

STATIC_DIRECTORY = Path(__file__).with_name("static")
CSS_PATH = STATIC_DIRECTORY / "rater.css"
SCRIPT_CONSTANTS = {
    "INPUT_DELAY_MS": INPUT_DELAY_MS,
    "IDLE_TIMEOUT_MS": 1000 * IDLE_TIMEOUT_SECONDS,
    "ROUTE_PREFIX": ROUTE_PREFIX,
}


def _build_script(*filenames: str) -> str:
    """Concatenate SCRIPT_CONSTANTS and the JavaScript files `filenames`."""
    parts = [f"const {name} = {json.dumps(value)};" for name, value in SCRIPT_CONSTANTS.items()]
    parts += [(STATIC_DIRECTORY / filename).read_text() for filename in filenames]
    return "\n".join(parts)


def build_rater_page() -> None:
    """Add the rater's page to the enclosing Gradio block."""
    html = (STATIC_DIRECTORY / "rater.html").read_text()
    script = _build_script("session.js", "api.js", "view.js", "rater.js")
    gr.HTML(html, js_on_load=script, apply_default_css=False)


def select_tab_on_reload(page: gr.Blocks, tabs: gr.Tabs, survey_tab: gr.Tab) -> None:
    """Select `survey_tab` of `tabs` when a rater reloads `page` during a session."""
    selection = f"wasReloadedInSession() ? {{ selected: {json.dumps(survey_tab.id)} }} : {{}}"
    script = _build_script("session.js")
    page.load(
        None,
        None,
        tabs,
        js=f"() => {{ {script}; return {{ __type__: 'update', ...({selection}) }}; }}",
    )


def build_disabled_page(reason: str) -> None:
    """Add a notice that the survey is disabled, with the Markdown `reason`."""
    gr.Markdown(f"### The survey is not collecting votes\n\n{reason}")
