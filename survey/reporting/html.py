"""The self-contained HTML report."""

import base64
from functools import partial
from pathlib import Path

import jinja2

from survey.analysis.results import AnalysisResult
from survey.analysis.study_votes import read_vote_image
from survey.design import get_question_text
from survey.models import StudyVotes, Votes
from survey.reporting import text
from survey.reporting.examples import select_examples
from survey.reporting.figures import build_histogram_plot, list_summary_plots
from survey.reporting.methods import format_methods
from survey.reporting.summary import select_comparisons, summarize_questions
from survey.storage.engine import connect_read_only

MAX_TABLE_ROWS = 100
MAX_TOTAL_TABLE_ROWS = 2000


def _to_data_uri(content: bytes, media_type: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def render_report(votes: Votes, result: AnalysisResult, source: str | Path) -> str:
    """Return the report of `votes` and their `result`.

    `source` is the database that has a study's images, or else the file that names the report.
    """
    if isinstance(votes, StudyVotes):
        title = votes.study.name
        with connect_read_only(source) as connection:
            examples = select_examples(votes, partial(read_vote_image, connection, votes))
    else:
        title = Path(source).name.partition("?")[0]  # a URL's query may hold a token
        examples = select_examples(votes, None)
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("survey.reporting"),
        undefined=jinja2.StrictUndefined,
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "to_data_uri": _to_data_uri,
        "get_question_text": get_question_text,
        "format_test_rows": text.format_test_rows,
        "list_summary_plots": list_summary_plots,
        "build_histogram_plot": build_histogram_plot,
    }
    comparisons = select_comparisons(result.comparisons, text.MAX_COMPARISONS)
    return environment.get_template("report.html").render(
        title=title,
        sample_size=text.format_summary(result),
        summaries=summarize_questions(result),
        examples=examples,
        comparisons=comparisons,
        test_header=text.TEST_TABLE_HEADER,
        diagnostics=text.format_diagnostics(result),
        methods=format_methods(votes, result),
        max_rows=min(MAX_TABLE_ROWS, MAX_TOTAL_TABLE_ROWS // max(2 * len(comparisons), 1)),
    )
