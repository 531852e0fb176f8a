"""The page at /, in a real browser with a phone's screen."""

import pytest
from playwright.sync_api import expect

from qmkit import Index, Matcher
from qmkit.serve import create_app
from servers import running
from support import FAQ

MARKUP = '<img src=x onerror="document.title=1"> <b>怎么退款</b>'
WIDTH = 320


@pytest.fixture
def page(browser):
    page, errors = browser.new_page(viewport={"width": WIDTH, "height": 640}), []
    page.on("pageerror", lambda error: errors.append(error))
    yield page
    page.close()
    assert errors == []


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def enter(page, text):
    """Replace the text of the field that has the focus, and send its form."""
    press(page, "ControlOrMeta+a")
    page.keyboard.insert_text(text)
    press(page, "Enter")


def assert_fits(page):
    assert page.evaluate("document.documentElement.scrollWidth") <= WIDTH


def test_with_no_faq_a_person_is_told_so_and_compares_a_pair(page, default):
    with running(create_app(default)) as server:
        requests, url = [], str(server.base_url)
        page.on("request", lambda request: requests.append(request.url))
        page.goto(url)
        expect(page.get_by_role("heading", name="has no FAQ")).to_be_visible()
        expect(page.get_by_text("--faq")).to_be_visible()
        page.get_by_label("First question").fill("怎么查询话费余额？")
        press(page, "Tab")
        for second, verdict in (
            ("话费余额如何查询？", "Same meaning"),
            ("谁", "Different"),
            (" ", "empty"),
        ):
            enter(page, second)
            expect(page.locator("#pair .verdict")).to_contain_text(verdict)
        expect(page.get_by_label("Your question")).to_be_hidden()
        assert all(each.startswith(url) for each in requests)
        assert_fits(page)
    page.get_by_role("button", name="Compare").click()
    expect(page.locator("#pair .error")).to_contain_text("cannot be reached")


def test_a_keyboard_alone_gets_an_answer_a_suggestion_or_no_answer(page, default):
    # With this threshold only an entry's own wording is answered, however scores are tuned.
    index, result = Index.build(default, FAQ, threshold=0.9999), page.locator("#search .result")
    app = create_app(default, index)
    with running(app) as server:
        page.goto(str(server.base_url))
        expect(page.get_by_role("status")).to_contain_text("FAQ of 8 rows")
        expect(page.get_by_text("has no FAQ")).to_be_hidden()
        press(page, "Tab")
        enter(page, "如何开具电子发票？")
        expect(result.locator(".verdict")).to_have_text("Answer")
        expect(result.locator(".answer")).to_have_text("在“账单”里选好月份，再点“开发票”。")
        expect(result.locator(".answer")).to_have_attribute("lang", "zh")

        enter(page, "Who painted the Mona Lisa?")
        expect(result.locator(".verdict")).to_have_text("No answer")
        assert not any(wording in result.text_content() for wording in index.faq.wordings)

        enter(page, "宽带怎么办理")
        first, second, *_ = suggested = [h for h in index.search("宽带怎么办理") if h.suggest]
        expect(result.locator(".verdict")).to_contain_text("Did you mean")
        expect(result.locator("summary")).to_have_text([hit.question for hit in suggested])
        shown = result.locator(".answer:visible")
        expect(shown).to_have_count(0)
        press(page, "Tab", "Tab", "Tab", "Enter")
        expect(shown).to_have_text([second.answer])
        result.get_by_text(first.question).click()
        expect(shown).to_have_text([first.answer])
        assert_fits(page)

        app.state.service.index = None
        page.get_by_role("button", name="Search").click()
        expect(result).to_contain_text("no FAQ; start it with --faq")
    press(page, "Enter")
    expect(result).to_contain_text("start qm-serve")


def test_with_a_key_a_person_filters_and_markup_stays_text(page, small):
    matcher, result = Matcher.load(small), page.locator("#search .result")
    entries = [
        {"question": MARKUP, "answer": f"{t}{'x' * 300}", "tenant": t} for t in ("a", MARKUP)
    ]
    with running(create_app(matcher, Index.build(matcher, entries), api_key="sesame")) as server:
        page.goto(str(server.base_url))
        expect(page.get_by_label("API key")).to_be_focused()
        for key, said in ("错", "wrong"), ("sesame", "FAQ of 2 rows"):
            enter(page, key)
            expect(page.get_by_role("status")).to_contain_text(said)
        page.keyboard.insert_text(MARKUP)
        press(page, "Tab", "Tab", "Enter", "Tab")
        enter(page, MARKUP)
        expect(result).to_contain_text(f"cannot filter by '{MARKUP}'")
        enter(page, "tenant")
        expect(result).to_contain_text("No entry has that value")
        press(page, "Tab")
        enter(page, MARKUP)
        expect(result.locator(".question")).to_have_text(MARKUP)
        expect(result.locator(".answer")).to_have_text(entries[1]["answer"])
        assert page.locator("img, b").count() == 0 and page.title() == "qmkit"
        assert_fits(page)


def test_a_server_that_stops_as_the_page_loads_is_named_and_tried_again(page, small):
    matcher, status = Matcher.load(small), page.get_by_role("status")
    index = Index.build(matcher, [{"question": "怎么退款", "link": "/refunds"}], columns="question")
    with running(create_app(matcher, index)) as server:
        for path, fail in (
            ("page.js", lambda route: route.abort()),
            ("info", lambda route: route.fulfill(status=502, body="Bad Gateway")),
            ("info", lambda route: route.abort()),
        ):
            page.route(f"**/{path}", fail, times=1)
            page.goto(str(server.base_url))
            expect(status).to_contain_text("start qm-serve" if path == "info" else "has stopped")
        press(page, "Tab", "Enter")
        expect(status).to_contain_text("FAQ of 1 row")
        expect(page.get_by_role("button", name="Try again")).to_be_hidden()
        enter(page, "怎么退款")
        expect(page.locator(".answer")).to_contain_text("link: /refunds")
