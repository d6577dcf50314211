"""The HTML report, the figures and the LaTeX tables."""

import base64
import html
import io
import re
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image

from harness.arms import simulate_arm_votes
from harness.raters import simulate_votes
from survey.reporting.latex import escape_latex
from tests.survey.helpers import create_service, finish_session, make_token

LONG_NAME = "stable_diffusion_xl_base_1.0_with_refiner_and_50%_$guidance$"
VOTES = simulate_arm_votes({LONG_NAME: 0.8, "<b>&": 0.3, "base": 0})


@pytest.fixture
def write_outputs(tmp_path, run_command):
    """Analyzes a DataFrame with --report and further options, and returns the report."""

    def write(votes, *options):
        votes.to_csv(tmp_path / "votes.csv", index=False)
        run_command("analyze", tmp_path / "votes.csv", "--report", tmp_path / "r.html", *options)
        return (tmp_path / "r.html").read_text()

    return write


def test_report_opens_with_vector_plots_and_fits_a_phone(write_outputs, page):
    page.set_viewport_size({"width": 360, "height": 700})
    page.set_content(write_outputs(VOTES))
    widths = page.locator(".summary img").evaluate_all("all => all.map(i => i.naturalWidth)")
    assert widths == [326] * 3
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert page.locator(".summary td").first.inner_text() == LONG_NAME
    assert page.locator("b").count() == 0


def test_figures_are_written_as_pdf_svg_and_latex(write_outputs, tmp_path):
    directory = tmp_path / "figures"
    write_outputs(VOTES, "--figures", directory, "--reference", "base")
    for name in "forest", "ranking", "matrix":
        assert (directory / f"{name}.pdf").read_bytes().startswith(b"%PDF")
        assert "<b>&" in "".join(ElementTree.parse(directory / f"{name}.svg").getroot().itertext())
    table = (directory / "table.tex").read_text()
    assert r"\textless{}b\textgreater{}\& vs base & " in table
    assert "corrected for 2 comparisons" in table


def test_latex_escapes_every_special_character():
    assert escape_latex("[a]\\b_%#$&{}~^\n\nc") == (
        r"{[}a{]}\textbackslash{}b\_\%\#\$\&\{\}\textasciitilde{}\textasciicircum{} c"
    )


def test_report_named_pdf_is_rejected(run_command, tmp_path):
    with pytest.raises(SystemExit, match=r"must end in \.html"):
        run_command("analyze", tmp_path / "votes.csv", "--report", tmp_path / "report.pdf")
    assert not (tmp_path / "report.pdf").exists()


def test_report_of_only_ties_has_no_plots_or_examples(write_outputs):
    report = write_outputs(VOTES.assign(choice="tie"))
    assert "<img" not in report
    assert "agreed pairs" not in report


def test_report_of_a_unanimous_study_has_no_least_agreed_pairs(write_outputs):
    report = write_outputs(simulate_votes(rate=1))
    assert report.count("<img") == 1
    assert "Most agreed" in report
    assert "Least agreed" not in report


@pytest.mark.parametrize("columns", [["rater"], ["caption"], ["rater", "caption"]])
def test_report_without_a_cluster_column_claims_no_such_clustering(write_outputs, columns):
    votes = simulate_votes().assign(excluded=["bot"] + [""] * 419).drop(columns=columns)
    report = write_outputs(votes)
    assert "1 vote excluded" in report
    assert "None" not in report
    assert "by rater and by caption:" not in report


def test_three_arm_report_is_small_and_describes_the_study(tmp_path, run_command):
    database = tmp_path / "survey.db"
    service = create_service(database, "abc", image_size=512, questions=["clarity", "match"])
    for index in range(8):
        finish_session(service, make_token(index))
    run_command("analyze", database, "--report", tmp_path / "report.html")
    report = html.unescape((tmp_path / "report.html").read_text())
    assert len(report) < 1_000_000
    assert "judged them in 2 blocks" in report
    assert "minutes from consent" in report
    examples = re.findall(r'webp;base64,([^"]+)" alt="The image by (\w)', report)
    assert examples
    for content, arm in examples:
        red_level = np.asarray(Image.open(io.BytesIO(base64.b64decode(content))))[..., 0].mean()
        assert round(red_level / 70) == "abc".index(arm)
