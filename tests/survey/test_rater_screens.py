"""A study that uses every screen, in Chromium: its blinding, its layout and its links."""

import re
import struct

import pytest
from PIL import Image
from playwright.sync_api import expect

from harness.processes import AppProcess
from survey.__main__ import main
from survey.analysis.study_votes import read_study_votes
from tests.survey.helpers import COMPLETION_CODE, STUDY_NAME, split_pair
from tests.survey.page_actions import (
    answer_pairs,
    click_button,
    expect_pair,
    start_survey,
    submit_withdrawal,
)

DESIGN = """
captions = "prompts.txt"
questions = ["clarity", "match"]
hide_caption = ["clarity"]
pairs = 2
ties = true
attention_checks = 1
reference = "alphamodel"
consent = '''See https://lab.example/a_(b)?c=1. Write to ethics@lab.example, or read
[the sheet](https://lab.example/sheet), not [this](javascript:alert(1)) or <a href="x">.'''
instructions = "Look <b>closely</b>."
participant_parameter = "workerId"
completion_url = "https://lab.example/done?code={code}&id={participant}"
keep_ids_for_payment = true
[arms]
alphamodel.folder = ["alphamodel0", "alphamodel1"]
betamodel.folder = ["betamodel0", "betamodel1"]
"""
SECRET_PATTERN = rb"alphamodel|betamodel|secretname|secretfile|survey\.db"
PROGRESS_FIELDS = {
    *("stage", "consent", "position", "total", "prompt", "practice", "withdrawal_code"),
    *("instructions", "announcement", "code", "totals", "completion_url"),
}
LONG_CAPTION = "a small bird with a long description of each of its feathers, " * 3


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    root = tmp_path_factory.mktemp("screens")
    for index, name in enumerate(["alphamodel0", "alphamodel1", "betamodel0", "betamodel1"]):
        (root / name).mkdir()
        for number in range(3):
            image = Image.new("RGB", (900, 800), (60 * index, 60 * number, 0))
            image.save(root / name / f"secretfile{number}.png")
    (root / "prompts.txt").write_text("\n".join(f"{LONG_CAPTION}{index}" for index in range(3)))
    design_path, database = root / f"{STUDY_NAME}.toml", root / "survey.db"
    design_path.write_text(f'completion_code = "{COMPLETION_CODE}"{DESIGN}')
    main(["create", str(design_path), "--db", str(database)])
    with AppProcess("--db", database, "--study", STUDY_NAME) as app:
        app.database = database
        yield app


def list_png_chunks(png):
    chunks = []
    offset = 8
    while offset < len(png):
        length, chunk_type = struct.unpack_from(">I4s", png, offset)
        chunks.append((chunk_type, length))
        offset += 12 + length
    return tuple(chunks)


def advance_to_pair(page, number):
    """Wait for the one-based pair `number`, passing its announcement if it has one."""
    announcement = page.get_by_text("Question 2 of 2")
    counter = page.get_by_text(f"Pair {number} of")
    expect(announcement.or_(counter).filter(visible=True)).to_be_visible()
    if announcement.is_visible():
        click_button(page, "Show the pairs")
    expect_pair(page, number)


def finish_survey(page):
    for number in range(1, 6):
        advance_to_pair(page, number)
        answer_pairs(page, [number])
    expect(page.get_by_text(COMPLETION_CODE)).to_be_visible()


def test_traffic_of_every_screen_does_not_identify_arms(app, page, run_command):
    requests = []
    page.on("requestfinished", requests.append)
    page.goto(f"{app.url}/?workerId=blinded")
    page.evaluate("""() => {
      window.shownScreens = new Set();
      new MutationObserver(() => {
        const screen = document.querySelector("[data-screen]:not([hidden])");
        if (screen) shownScreens.add(screen.dataset.screen);
      }).observe(document.body, {attributes: true, childList: true, subtree: true});
    }""")
    click_button(page, "I do not agree")
    run_command("close", "--db", app.database)
    click_button(page, "Back")
    expect(page.get_by_text("not taking new people")).to_be_visible()
    run_command("reopen", "--db", app.database)
    click_button(page, "Withdraw and delete")
    click_button(page, "Back")
    session = start_survey(page, has_instructions=True)
    finish_survey(page)
    submit_withdrawal(page, session.withdrawal_code)
    expect(page.get_by_text("Your votes are deleted")).to_be_visible()
    screens = page.locator("[data-screen]").evaluate_all("all => all.map(s => s.dataset.screen)")
    # These two show only static text.
    assert set(screens) - set(page.evaluate("[...shownScreens]")) == {"saving", "returning"}

    image_signatures = set()
    requests_with_code = []
    for request in [request for request in requests if request.url.startswith("http")]:
        response = request.response()
        body, headers = response.body(), response.all_headers()
        traffic = f"{request.url} {request.post_data} {headers}".encode() + body
        assert not re.search(SECRET_PATTERN, traffic), request.url
        if COMPLETION_CODE.encode() in traffic or b"lab.example/done" in traffic:
            requests_with_code.append(request)
        if request.url.endswith("/survey/pair"):
            headers.pop("date")
            image_signatures |= {(str(headers), list_png_chunks(png)) for png in split_pair(body)}
            assert set(request.post_data_json) == {"token", "position"}
        elif request.url.endswith(("/survey/vote", "/survey/progress")):
            assert set(response.json()) <= PROGRESS_FIELDS
            assert not (b"is clearer" in body and b"feathers" in body)
    ((_, chunks),) = image_signatures  # all images have the same headers and chunk layout
    assert {chunk_type for chunk_type, _ in chunks} == {b"IHDR", b"IDAT", b"IEND"}
    assert [request.post_data_json["position"] for request in requests_with_code] == [4]


def test_consent_has_links_and_the_pair_count_and_declining_stores_nothing(app, page):
    rater_count = len(read_study_votes(app.database).sessions)
    page.goto(f"{app.url}/?workerId=declined")
    expect(page.get_by_text("one practice pair, then 5 pairs")).to_be_visible()
    expect(page.get_by_text("If you finish and then withdraw, we keep")).to_be_visible()
    assert [link.get_attribute("href") for link in page.get_by_role("link").all()] == [
        "https://lab.example/a_(b)?c=1",
        "mailto:ethics@lab.example",
        "https://lab.example/sheet",
    ]
    click_button(page, "I do not agree")
    expect(page.get_by_text("You are not taking part")).to_be_visible()
    assert len(read_study_votes(app.database).sessions) == rater_count


def test_participant_resumes_a_closed_study_elsewhere_and_is_sent_back(app, page, run_command):
    link = f"{app.url}/?workerId=A%261&assignmentId=secret&PROLIFIC_PID=ignored"
    page.route("https://lab.example/**", lambda route: route.fulfill(body="Returned"))
    page.goto(link)
    start_survey(page, has_instructions=True)
    page.evaluate("localStorage.clear()")
    run_command("close", "--db", app.database)
    try:
        page.goto(link)
        start_survey(page, has_instructions=True, button="I have already started")
        finish_survey(page)
    finally:
        run_command("reopen", "--db", app.database)
    page.wait_for_url(f"https://lab.example/done?code={COMPLETION_CODE}&id=A%261")
    assert "A&1,,secret,5,True" in run_command("export", app.database, "--prolific")


def test_trial_fits_each_window_and_uses_a_large_one(app, page):
    page.goto(app.url)
    start_survey(page, has_instructions=True)
    tie_button = page.get_by_role("button", name="No difference")
    number = 1
    while not (page.get_by_text(LONG_CAPTION).is_visible() and tie_button.is_visible()):
        answer_pairs(page, [number])
        number += 1
        advance_to_pair(page, number)
    min_image_widths = {(1366, 650): 400, (2560, 1300): 900, (360, 560): 150, (667, 320): 200}
    for (width, height), min_image_width in min_image_widths.items():
        page.set_viewport_size({"width": width, "height": height})
        page.evaluate("scrollTo(0, 0)")
        for item in page.locator('[data-screen="trial"] :is(h2, .caption, img, button)').all():
            box = item.bounding_box()
            assert 0 <= box["x"] <= width - box["width"], (width, item)
            assert 0 <= box["y"] <= height - box["height"], (width, item)
            assert item.evaluate("item => item.scrollHeight <= item.clientHeight + 1"), width
        left, right = (image.bounding_box() for image in page.locator(".pair img").all())
        assert (left["y"], left["width"]) == pytest.approx((right["y"], right["width"]), abs=0.05)
        assert min_image_width <= left["width"] <= 900
        assert left["width"] / left["height"] == pytest.approx(9 / 8, abs=0.01)
