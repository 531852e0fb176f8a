"""The page at /, in a real browser."""

import json
from pathlib import Path

import pytest
from playwright.sync_api import expect

from servers import Served

MARKUP = '<img src=x onerror="document.title=1"> <b>怎么退款</b>'


@pytest.fixture
def page(browser):
    page, errors = browser.new_page(viewport={"width": 375, "height": 700}), []
    page.on("pageerror", lambda error: errors.append(error))
    yield page
    page.close()
    assert errors == []


def test_a_person_compares_a_pair(page, default):
    with Served("default") as server:
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(server.url)
        page.get_by_label("First question").fill("怎么查询话费余额？")
        for second, verdict in (
            ("话费余额如何查询？", "Same meaning"),
            ("谁", "Different"),
            (" ", "empty"),
        ):
            page.get_by_label("Second question").fill(second)
            page.keyboard.press("Enter")
            expect(page.locator("#pair .verdict")).to_contain_text(verdict)
        expect(page.get_by_label("Your question")).to_be_hidden()
        assert all(url.startswith(server.url) for url in requests)
    page.get_by_role("button", name="Compare").click()
    expect(page.locator("#pair .error")).to_contain_text("cannot be reached")


def test_with_a_key_a_person_searches_and_markup_stays_text(page, small):
    Path("faq.json").write_text(json.dumps([{"question": MARKUP, "answer": MARKUP + "x" * 300}]))
    with Served(small, "--faq", "faq.json", "--api-key", "sesame") as server:
        page.goto(server.url)
        for key, said in ("错", "wrong"), ("sesame", "FAQ of 1 rows"):
            page.get_by_label("API key").fill(key)
            page.keyboard.press("Enter")
            expect(page.get_by_role("status")).to_contain_text(said)
        page.get_by_label("Your question").fill(MARKUP)
        page.get_by_role("button", name="Search").click()
        expect(page.locator("#search .verdict")).to_have_text("The FAQ answers this")
        expect(page.locator(".question")).to_have_text(MARKUP)
        assert page.locator("img, b").count() == 0 and page.title() == "qmkit"
        assert page.evaluate("document.documentElement.scrollWidth") <= 375
