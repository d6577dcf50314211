"""A rater's actions on the survey page, through Playwright."""

from typing import NamedTuple

from playwright.sync_api import expect

expect.set_options(timeout=90_000)


def click_button(page, name):
    page.get_by_role("button", name=name).click()


def expect_pair(page, number):
    """Wait until the one-based pair `number` accepts input."""
    expect(page.get_by_text(f"Pair {number} of")).to_be_visible()
    expect(page.get_by_role("button", name="Left picture")).to_be_enabled()


class Session(NamedTuple):
    token: str
    withdrawal_code: str


def start_survey(page, remember_code=False, has_instructions=False, button="I agree"):
    """Consent, note the withdrawal code, answer the practice pair, and reach the first pair."""
    with page.expect_response("**/start") as response:
        click_button(page, button)
    code_element = page.locator('[data-text="withdrawal-code"]')
    expect(code_element).to_be_visible()
    session = Session(response.value.json()["token"], code_element.text_content())
    page.get_by_label("Only I use this device").set_checked(remember_code)
    click_button(page, "Continue")
    if has_instructions:
        click_button(page, "Start the practice pair")
    expect(page.locator(".count")).to_contain_text("Practice")
    click_button(page, "Left picture")
    click_button(page, "Show the pairs")
    expect_pair(page, 1)
    return session


def submit_withdrawal(page, code):
    click_button(page, "Withdraw and delete")
    page.get_by_label("Withdrawal code").fill(code)
    page.get_by_role("button", name="Delete my votes", exact=True).click()


def answer_pairs(page, numbers):
    """Answer odd pairs by keyboard, and even pairs by mouse."""
    for number in numbers:
        expect_pair(page, number)
        if number % 2:
            page.keyboard.press("ArrowRight")
        else:
            click_button(page, "Left picture")
