"""The demo and the survey. With --study, that study alone."""

import argparse
import os
import signal
import sys
import warnings
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any

import gradio as gr
from fastapi.exceptions import FastAPIDeprecationWarning
from starlette.routing import Route

from stackgan.demo import CSS_PATH as DEMO_CSS_PATH
from stackgan.demo.theme import THEME
from stackgan.errors import InputError
from stackgan.names import COMPARED_NAMES
from survey.web import page as survey_page
from survey.web.startup import StudySource, SurveyDisabledError, open_survey
lazy from stackgan.demo.page import build_about_page, build_demo_page
lazy from stackgan.loading import load_models
lazy from stackgan.model import Model
lazy from stackgan.runtime import limit_torch_threads
lazy from survey.stimuli import get_or_create_default_study

TITLE = """# StackGAN birds: ICR and ICCR
One caption, one seed, two regularisers. Type, and both models redraw."""


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)

    def add_option(
        flag: str, variable: str, default: str | None, help_text: str, **options: Any
    ) -> None:
        value = os.environ.get(variable) or default
        parser.add_argument(flag, default=value, help=f"{help_text} [{variable}]", **options)

    default_host = "0.0.0.0" if os.environ.get("SPACE_ID") else "127.0.0.1"
    add_option("--host", "GRADIO_SERVER_NAME", default_host, "where to listen (default: loopback)")
    add_option(
        "--port", "GRADIO_SERVER_PORT", None, "(default: the first free from 7860)", type=int
    )
    add_option(
        "--db", "SURVEY_DB", "survey.db", "an SQLite file or PostgreSQL URL (default: survey.db)"
    )
    add_option(
        "--checkpoints",
        "STACKGAN_CHECKPOINTS",
        None,
        "a directory or Hub id (default: the bundled models)",
    )
    add_option("--study", "SURVEY_STUDY", None, "run this study alone, with no demo")
    add_option("--mirror", "SURVEY_MIRROR", None, "a private Hub bucket to keep the SQLite file in")
    args = parser.parse_args()
    if args.port is not None and not 0 < args.port < 2**16:
        parser.error(f"--port must be from 1 to 65535, not {args.port}")
    return args


def build_survey(
    args: argparse.Namespace, exit_stack: ExitStack, study: StudySource
) -> list[Route]:
    try:
        routes = open_survey(args.db, args.mirror, study, exit_stack)
    except SurveyDisabledError as error:
        survey_page.build_disabled_page(str(error))
        return []
    survey_page.build_rater_page()
    return routes


def build_default_survey(
    args: argparse.Namespace, exit_stack: ExitStack, models: Mapping[str, Model]
) -> list[Route]:
    if not set(COMPARED_NAMES) <= set(models):
        survey_page.build_disabled_page(
            "It needs both an `icr` and an `iccr` model among the checkpoints."
        )
        return []
    return build_survey(args, exit_stack, partial(get_or_create_default_study, models=models))


def build_demo_and_survey_tabs(
    page: gr.Blocks, args: argparse.Namespace, exit_stack: ExitStack
) -> list[Route]:
    limit_torch_threads()
    models = load_models(args.checkpoints)
    gr.Markdown(TITLE, elem_id="title")
    with gr.Tabs() as tabs:
        with gr.Tab("Demo"):
            demo_routes = build_demo_page(models)
        with gr.Tab("Survey", id="survey") as survey_tab:
            routes = build_default_survey(args, exit_stack, models)
        with gr.Tab("About"):
            build_about_page(models)
    survey_page.select_tab_on_reload(page, tabs, survey_tab)
    return demo_routes + routes


def run_server(args: argparse.Namespace, exit_stack: ExitStack) -> None:
    title = "Picture study" if args.study else "StackGAN birds"
    with gr.Blocks(title=title, analytics_enabled=False, delete_cache=(86_400, 60)) as page:
        if args.study:
            routes = build_survey(args, exit_stack, args.study)
        else:
            routes = build_demo_and_survey_tabs(page, args, exit_stack)
    page.queue(max_size=200).launch(
        server_name=args.host,
        server_port=args.port,
        app_kwargs={"routes": routes},
        theme=THEME,
        # Not `css=`, which Gradio confines to the inside of the page's margins.
        head=f"<style>{survey_page.CSS_PATH.read_text()}{DEMO_CSS_PATH.read_text()}</style>",
        footer_links=[] if args.study else ["api", "gradio"],
        state_session_capacity=100,  # each session retains its last images, which are never read
        run_history=False,
        enable_monitoring=False,
        ssr_mode=False,
        max_file_size=1,  # nothing is ever uploaded
    )


def main() -> None:
    args = parse_arguments()
    # Gradio passes deprecated arguments to FastAPI, which a user of this app cannot change.
    warnings.filterwarnings("ignore", category=FastAPIDeprecationWarning, module=r"gradio\.")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the mirror is synced
    try:
        # Gradio handles an interrupt only once it has finished starting.
        with suppress(KeyboardInterrupt), ExitStack() as exit_stack:
            run_server(args, exit_stack)
    except (InputError, OSError) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
