"""Two people use one browser in turn. Neither can change the other's votes."""

import pytest
from playwright.sync_api import expect

from survey.models import IDLE_TIMEOUT_SECONDS
from tests.survey.helpers import COMPLETION_CODE, count_votes
from tests.survey.page_actions import (
    answer_pairs,
    click_button,
    expect_pair,
    start_survey,
    submit_withdrawal,
)

# A frozen or back-forward-cached tab receives neither storage events nor timer callbacks.
FREEZE_TAB_JS = """
window.addEventListener("storage", (event) => event.stopImmediatePropagation());
window.setInterval = () => 0;
"""


def expect_identity_question(page):
    expect(page.get_by_text("Is this your session?")).to_be_visible()


def start_and_vote(page, url):
    page.goto(url)
    session = start_survey(page)
    answer_pairs(page, [1])
    expect_pair(page, 2)
    return session


def start_as_new_person(context, url):
    page = context.new_page()
    page.goto(url)
    click_button(page, "No, I am a new person")
    return page, start_survey(page)


def test_next_visitor_neither_sees_the_code_nor_deletes_the_votes(app, page):
    first = start_and_vote(page, app.url)
    answer_pairs(page, range(2, 6))
    expect(page.get_by_text(COMPLETION_CODE)).to_be_visible()
    page.reload()
    expect_identity_question(page)
    assert COMPLETION_CODE not in page.content()
    click_button(page, "Yes, that was me")
    click_button(page, "Withdraw and delete")
    expect(page.get_by_label("Withdrawal code")).to_have_value("")
    click_button(page, "Back")
    submit_withdrawal(page, COMPLETION_CODE)
    expect(page.get_by_text("Nothing was deleted")).to_be_visible()
    storage = page.evaluate("JSON.stringify([localStorage, sessionStorage])")
    assert first.withdrawal_code.replace(" ", "") not in storage
    assert count_votes(app.database, first.token) == 5


def test_next_visitor_in_the_same_tab_is_asked_and_must_consent(app, page):
    first = start_and_vote(page, app.url)
    page.goto("about:blank")
    page.goto(app.url)
    click_button(page, "No, I am a new person")
    assert start_survey(page).token != first.token
    assert count_votes(app.database, first.token) == 1


def test_idle_tab_asks_who_is_there_even_after_a_reload(app, page):
    page.clock.install()
    start_and_vote(page, app.url)
    page.clock.fast_forward(1000 * (IDLE_TIMEOUT_SECONDS + 1))
    expect_identity_question(page)
    page.reload()
    click_button(page, "Yes, that was me")
    expect_pair(page, 2)


def test_earlier_rater_withdraws_by_code_without_ending_the_current_session(app, page):
    first = start_and_vote(page, app.url)
    second_page, second = start_as_new_person(page.context, app.url)
    expect_identity_question(page)  # the open tab has followed the new session
    answer_pairs(second_page, [1])
    submit_withdrawal(page, first.withdrawal_code)
    expect(page.get_by_text("Your votes are deleted")).to_be_visible()
    answer_pairs(second_page, [2])
    expect_pair(second_page, 3)
    assert [count_votes(app.database, session.token) for session in (first, second)] == [0, 2]


@pytest.mark.parametrize("button", ["Left picture", "Withdraw and delete", "Start as a new person"])
def test_frozen_stale_tab_follows_the_new_session_instead_of_acting(app, page, button):
    page.add_init_script(FREEZE_TAB_JS)
    page.on("dialog", lambda dialog: dialog.accept())
    first = start_and_vote(page, app.url)
    second_page, second = start_as_new_person(page.context, app.url)
    click_button(page, button)
    expect_identity_question(page)
    answer_pairs(second_page, [1])
    expect_pair(second_page, 2)
    assert [count_votes(app.database, session.token) for session in (first, second)] == [1, 1]


def test_tab_of_another_prolific_id_is_locked_when_the_next_rater_starts(app, page):
    start_and_vote(page, f"{app.url}/?PROLIFIC_PID=first")
    second_page = page.context.new_page()
    second_page.goto(f"{app.url}/?PROLIFIC_PID=second")
    click_button(second_page, "I agree")
    expect_identity_question(page)
    expect(page.get_by_text("by your own link")).to_be_visible()
