"""The Demo and About tabs, in Chromium."""

import base64
import io
import re
from urllib.parse import urlencode

import pytest
from PIL import Image
from playwright.sync_api import expect

import stackgan
from stackgan.demo.page import DEFAULT_SEED, DEFAULT_TRUNCATION, EXAMPLES
from stackgan.demo.routes import IMAGES_PATH
from tests.demo.support import CUSTOM_NAME, assert_images_close

IMAGES = "#birds .images img"
TIMEOUT_MS = 90_000


def wait_for_images(page):
    """Return the sources of the Stage II images, once they match the controls."""
    expect(page.locator("#birds")).to_have_attribute("aria-busy", "false", timeout=TIMEOUT_MS)
    return page.locator(IMAGES).evaluate_all("images => images.map(image => image.src)")


def expect_notice(page, text):
    expect(page.locator("#notice")).to_contain_text(text, timeout=TIMEOUT_MS)


def decode_data_url(url):
    return Image.open(io.BytesIO(base64.b64decode(url.split(",")[1])))


def download_image(page, button_name):
    with page.expect_download() as download:
        page.get_by_role("button", name=button_name, exact=True).click()
    return download.value.suggested_filename, Image.open(download.value.path())


@pytest.fixture
def demo(app, page):
    page.goto(app.url)
    wait_for_images(page)
    return page


def test_typed_caption_is_corrected_shown_and_downloaded(demo):
    textbox = demo.get_by_label("Describe a bird")
    textbox.clear()
    textbox.press_sequentially("a yelow bird", delay=15)
    _, source = wait_for_images(demo)
    expect_notice(demo, "Showing: a yellow bird")
    (expected,) = stackgan.load("iccr").generate("a yellow bird", DEFAULT_SEED, DEFAULT_TRUNCATION)
    assert_images_close(decode_data_url(source), expected)
    filename, image = download_image(demo, "Download ICCR")
    assert filename == f"a-yellow-bird-iccr-seed{DEFAULT_SEED}.png"
    assert image.tobytes() == decode_data_url(source).tobytes()


def test_incomplete_word_keeps_the_images_pending_until_enter(demo):
    sources = wait_for_images(demo)
    demo.get_by_label("Describe a bird").fill("a bird that is yello")
    expect_notice(demo, "Keep typing")
    expect(demo.locator("#birds")).to_have_attribute("aria-busy", "true")
    expect(demo.locator(IMAGES).first).to_have_attribute("src", sources[0])
    demo.keyboard.press("Enter")
    expect_notice(demo, "Showing: a bird that is yellow")


def test_invalid_input_is_explained(demo):
    demo.get_by_label("Describe a bird").fill("un oiseau a ventre blanc")
    expect_notice(demo, "in English")
    demo.get_by_label("Seed").clear()
    expect_notice(demo, "whole number")


def test_each_control_changes_the_images_and_survives_a_reload(demo):
    sources = wait_for_images(demo)
    for change_control in (
        demo.get_by_role("button", name="New seed").click,
        demo.get_by_role("button", name="Yellow").click,
        demo.get_by_label("Four noises").check,
        demo.get_by_label("Blend two").check,
        lambda: demo.locator("[name=second_caption]").fill("a black & white bird #1"),
        lambda: demo.get_by_label("From the first caption").fill("0.8"),
        lambda: demo.get_by_role("slider", name="Truncation").fill("0.2"),
        demo.get_by_role("checkbox", name=CUSTOM_NAME).check,
    ):
        change_control()
        previous_sources, sources = sources, wait_for_images(demo)
        assert sources != previous_sources
    expect(demo).to_have_url(re.compile("model=mine"))
    demo.reload()
    assert wait_for_images(demo) == sources
    assert demo.locator("#birds figcaption").all_inner_texts() == ["ICR", "ICCR", CUSTOM_NAME]


def test_link_text_is_not_parsed_and_invalid_values_fall_back(app, page):
    caption = 'a red bird "><img id=injected> ${1+1} {{2}}'
    query = {"caption": caption, "mode": "nonsense", "truncation": 7, "model": "missing"}
    page.goto(f"{app.url}/?{urlencode(query)}")
    assert len(wait_for_images(page)) == 2
    expect(page.get_by_label("Describe a bird")).to_have_value(caption)
    expect_notice(page, "“injected”")
    expect(page.locator("#injected")).to_have_count(0)


def test_copied_link_omits_a_raters_id(app, page):
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.goto(f"{app.url}/?PROLIFIC_PID=secret&seed=41")
    page.get_by_role("button", name="Copy link").click()
    expect(page.get_by_role("button", name="Link copied")).to_be_visible()
    link = page.evaluate("navigator.clipboard.readText()")
    assert "seed=41" in link
    assert "secret" not in link


def test_failed_request_is_reported_and_retried(demo):
    demo.route(f"**{IMAGES_PATH}", lambda route: route.abort())
    demo.get_by_role("button", name="Blue").click()
    expect_notice(demo, "Trying again")
    demo.unroute_all()
    wait_for_images(demo)
    expect(demo.locator(IMAGES).last).to_have_attribute("alt", re.compile(EXAMPLES["Blue"]))
    expect(demo.locator("#notice")).to_be_empty()


def test_laptop_shows_caption_notice_images_and_downloads_together(demo):
    demo.set_viewport_size({"width": 1280, "height": 720})
    demo.get_by_label("Describe a bird").fill("a balck bird")
    expect_notice(demo, "Showing")
    for locator in demo.locator("[name=caption], #notice, #birds .card").all():
        expect(locator).to_be_in_viewport(ratio=1)


def test_phone_enlarges_an_image_and_has_large_touch_targets(app, browser):
    viewport = {"width": 360, "height": 740}
    with browser.new_context(viewport=viewport, has_touch=True, is_mobile=True) as context:
        page = context.new_page()
        page.goto(f"{app.url}/?mode=noises")
        sources = wait_for_images(page)
        assert page.evaluate("document.documentElement.scrollWidth") == viewport["width"]
        targets = page.locator(
            "#demo :is(button, textarea, input:not([name=model]), .models label)"
        )
        for target in targets.filter(visible=True).all():
            box = target.bounding_box()
            assert min(box["width"], box["height"]) >= 42  # 44 px, inside a 1 px border
        assert download_image(page, "Download ICR")[1].size == (512, 512)
        page.locator(IMAGES).nth(2).tap()
        enlarged = page.locator("dialog .stage2")
        expect(enlarged).to_have_attribute("src", sources[2])
        assert enlarged.bounding_box()["width"] > 300
        assert download_image(page, "Download Stage I")[1].size == (64, 64)


def test_paper_view_shows_every_model_on_the_papers_captions(app, page):
    page.goto(f"{app.url}/?mode=paper")
    expect(page.locator(".paper-collapse img")).to_have_count(3 * 4 * 4, timeout=TIMEOUT_MS)
    examples = page.locator(".paper-example .images img")
    expect(examples).to_have_count(3 * 4)
    caption = "This is a white bird with black wings and a small beak."
    (expected,) = stackgan.load("none").generate(caption, DEFAULT_SEED)
    assert_images_close(decode_data_url(examples.nth(4).get_attribute("src")), expected)


def test_about_tab_lists_every_model_beside_the_papers_scores(demo):
    demo.get_by_role("tab", name="About").click()
    expect(demo.locator("#about")).to_contain_text("5.51 ± 0.05")
    expect(demo.locator("#about")).to_contain_text(CUSTOM_NAME)
