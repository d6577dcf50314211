"""The rater's page in Chromium."""

import httpx
import pytest
from gradio_client import Client
from playwright.sync_api import expect

from harness.raters import SimulatedRater
from survey.analysis.study_votes import read_study_votes
from survey.storage import schema
from survey.storage.engine import create_engine
from tests.survey.helpers import (
    count_votes,
)
from tests.survey.page_actions import answer_pairs, click_button, expect_pair, start_survey

BLOCK_STORAGE_JS = """for (const name of ["localStorage", "sessionStorage"]) {
  Object.defineProperty(window, name, {get() { throw new DOMException("", "SecurityError"); }});
}"""
OBSERVE_DONE_SCREEN_JS = """() => {
  const screen = document.querySelector('[data-screen="done"]');
  new MutationObserver(() => {
    const buttons = document.querySelectorAll("#rater .footer button[aria-disabled=false]");
    window.enabledButtons ??= [...buttons].map((button) => button.textContent);
  }).observe(screen, {attributes: true});
}"""


def test_study_app_exposes_no_endpoint_or_database(app):
    client = Client(app.url, verbose=False, analytics_enabled=False)
    assert not client.view_api(return_format="dict")["named_endpoints"]
    assert httpx.get(f"{app.url}/gradio_api/file={app.database}").status_code in (403, 404)


def test_consent_text_is_not_parsed_as_html(app, page):
    page.goto(app.url)
    expect(page.get_by_text("<b>Read</b> this")).to_be_visible()


def test_pair_on_a_phone_is_side_by_side(app, page):
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto(app.url)
    start_survey(page)
    left, right = (image.bounding_box() for image in page.locator(".pair img").all())
    assert (left["y"], left["height"]) == pytest.approx((right["y"], right["height"]), abs=0.05)
    assert left["width"] > 140
    assert left["x"] + left["width"] < right["x"] <= 360 - right["width"]
    answer_pairs(page, [1])
    expect_pair(page, 2)
    assert read_study_votes(app.database).table["viewport_width"].eq(360).any()


def test_double_click_is_one_vote(app, page):
    page.goto(app.url)
    token = start_survey(page).token
    page.get_by_role("button", name="Left picture").dblclick(delay=50)
    expect_pair(page, 2)
    assert count_votes(app.database, token) == 1


def test_reload_resumes_at_the_same_pair(app, page):
    page.goto(app.url)
    start_survey(page)
    answer_pairs(page, [1])
    expect_pair(page, 2)
    page.reload()
    expect(page.get_by_text("Pair 2 of")).to_be_visible()


def test_vote_in_a_tab_that_is_behind_is_ignored(app, page):
    page.goto(app.url)
    token = start_survey(page).token
    other_tab = page.context.new_page()
    other_tab.goto(app.url)
    click_button(other_tab, "Yes, that was me")
    answer_pairs(other_tab, [1])
    expect_pair(other_tab, 2)
    answer_pairs(page, [1])
    expect_pair(page, 2)
    assert count_votes(app.database, token) == 1


def test_slow_vote_shows_a_banner_in_the_viewport(app, page):
    page.set_viewport_size({"width": 360, "height": 320})
    page.goto(app.url)
    start_survey(page)
    pending_routes = []
    page.route("**/vote", lambda route: pending_routes.append(route), times=1)
    answer_pairs(page, [1])
    page.mouse.wheel(0, 1000)
    expect(page.locator(".banner")).to_contain_text("Saving")
    expect(page.locator(".banner")).to_be_in_viewport(ratio=1)
    pending_routes[0].continue_()
    expect_pair(page, 2)
    expect(page.locator(".banner")).to_be_hidden()


def test_failed_vote_shows_a_retry_in_the_viewport(app, page):
    page.set_viewport_size({"width": 360, "height": 320})
    page.goto(app.url)
    session = start_survey(page)
    page.route("**/vote", lambda route: route.fulfill(status=502, body="Bad gateway"), times=1)
    answer_pairs(page, [1])
    expect(page.get_by_role("button", name="Try again")).to_be_in_viewport(ratio=1)
    click_button(page, "Try again")
    expect_pair(page, 2)
    assert count_votes(app.database, session.token) == 1


def test_scrolling_keys_do_not_vote_and_n_is_a_tie(app, page):
    page.goto(app.url)
    start_survey(page)
    votes = []
    page.on("request", lambda request: request.url.endswith("/vote") and votes.append(request))
    for key in "ArrowDown", "ArrowUp", "Space", "PageDown", "Enter", "n":
        page.keyboard.press(key)
    expect_pair(page, 2)
    assert [vote.post_data_json["choice"] for vote in votes] == ["tie"]
    assert votes[0].post_data_json["position"] == 0


def test_last_screen_starts_with_its_buttons_disabled(app, page):
    page.goto(app.url)
    start_survey(page)
    answer_pairs(page, range(1, 5))
    expect_pair(page, 5)
    page.evaluate(OBSERVE_DONE_SCREEN_JS)
    click_button(page, "Left picture")
    assert page.wait_for_function("window.enabledButtons").json_value() == []


def test_survey_works_with_storage_blocked(app, page):
    page.add_init_script(BLOCK_STORAGE_JS)
    page.goto(app.url)
    session = start_survey(page)
    answer_pairs(page, [1])
    expect_pair(page, 2)
    expect(page.get_by_text("This browser blocks storage")).to_be_visible()
    assert count_votes(app.database, session.token) == 1


def test_remembered_withdrawal_code_is_filled_in(app, page):
    page.goto(app.url)
    session = start_survey(page, remember_code=True)
    answer_pairs(page, [1])
    expect_pair(page, 2)
    click_button(page, "Withdraw and delete")
    page.get_by_role("button", name="Delete my votes", exact=True).click()
    expect(page.get_by_text("Your votes are deleted")).to_be_visible()
    assert count_votes(app.database, session.token) == 0
    click_button(page, "Start as a new person")
    expect(page.get_by_text("Before you start")).to_be_visible()


def test_session_stored_by_release_0_3_resumes_and_can_withdraw(app, page):
    rater = SimulatedRater(app.url)
    rater.token = "3" * 32
    rater.start_session()
    rater.submit_vote(0)
    storage_key = f"survey:{rater.post('study').json()['key']}:"
    page.add_init_script(f"localStorage.setItem('{storage_key}', '{rater.token}')")
    page.goto(app.url)
    click_button(page, "Yes, that was me")
    expect_pair(page, 2)
    click_button(page, "Withdraw and delete")
    page.get_by_role("button", name="Delete my votes", exact=True).click()
    expect(page.get_by_text("Your votes are deleted")).to_be_visible()


def test_session_lost_by_the_server_discards_prefetched_images(app, page):
    page.goto(app.url)
    token = start_survey(page).token
    with create_engine(app.database).begin() as connection:
        connection.execute(schema.raters.update().filter_by(token=token).values(token="lost"))
    answer_pairs(page, [1])
    requests = []
    page.on("request", requests.append)
    start_survey(page)
    answer_pairs(page, [1])
    expect_pair(page, 2)
    pair_requests = [request for request in requests if request.url.endswith("/pair")]
    assert {0, 1} <= {request.post_data_json["position"] for request in pair_requests}


def test_keyboard_focus_stays_on_the_chosen_button(app, page):
    page.goto(app.url)
    token = start_survey(page).token
    for key in "Tab", "Tab", "Enter":
        page.keyboard.press(key)
    for number in 2, 3:
        expect_pair(page, number)
        expect(page.get_by_role("button", name="Right picture")).to_be_focused()
        page.keyboard.down("Enter")  # held the second time, which does not vote
    page.keyboard.up("Enter")
    expect_pair(page, 3)
    assert count_votes(app.database, token) == 2
