"""The default study beside the demo, in Chromium."""

import re

from playwright.sync_api import expect

from survey.analysis.analyze import analyze_votes
from survey.analysis.study_votes import read_study_votes
from tests.survey.helpers import count_votes
from tests.survey.page_actions import answer_pairs, click_button, expect_pair, start_survey


def test_default_study_stores_votes_without_external_requests(app, page):
    requests = []
    page.on("request", requests.append)
    page.goto(app.url)
    page.get_by_role("tab", name="Survey").click()
    start_survey(page)
    expect(page.get_by_role("heading", name="Which picture is clearer?")).to_be_visible()
    answer_pairs(page, range(1, 21))
    expect(page.get_by_text("Thank you")).to_be_visible()
    votes = read_study_votes(app.database)
    result = analyze_votes(votes)
    (comparison,) = result.comparisons
    assert (comparison.a, comparison.b, comparison.decided_count) == ("iccr", "icr", 20)
    totals = f"You chose ICR {comparison.wins_b} times? and ICCR {comparison.wins_a} times?"
    expect(page.locator('[data-text="totals"]')).to_contain_text(re.compile(totals))
    assert result.raters_beside_demo == 1
    assert (votes.table["left"] == "icr").sum() == 10
    assert all(request.url.startswith((app.url, "data:", "blob:")) for request in requests)


def test_reload_in_a_session_returns_to_the_survey_tab(app, page):
    page.goto(app.url)
    page.get_by_role("tab", name="Survey").click()
    start_survey(page)
    page.reload()
    expect_pair(page, 1)
    page.goto(app.url)
    expect(page.get_by_label("Describe a bird")).to_be_visible()


def test_arrow_keys_do_not_vote_behind_a_panel_or_on_another_tab(app, page):
    page.goto(app.url)
    page.get_by_role("tab", name="Survey").click()
    session = start_survey(page)
    page.get_by_role("tab", name="Demo").click()
    page.get_by_label("Describe a bird").press("ArrowLeft")
    page.get_by_role("tab", name="Survey").click()
    click_button(page, "Use via API")
    expect(page.get_by_text("API documentation")).to_be_visible()
    page.keyboard.press("ArrowLeft")
    page.evaluate("document.activeElement.blur()")
    page.keyboard.press("ArrowLeft")
    page.reload()
    expect_pair(page, 1)
    assert count_votes(app.database, session.token) == 0
