"""The pages, in a real browser."""

import re
import shutil

import pytest

from attestmem import ALL
from attestmem.audit.wording import ABSTENTIONS

SECTIONS = [
    *("outcomes", "abstentions", "failures", "accuracy", "oversight", "answers", "emergency", "grants"),
    *("tokens", "erasures", "holds", "retention", "requests", "notices", "processing", "chain", "witnesses"),
    *("evidence", "card"),
]
OVERFLOW = "document.documentElement.scrollWidth - document.documentElement.clientWidth"
A4_TEXT_WIDTH = 695


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        pytest.skip("needs Chromium")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def show(browser):
    """Opens a report, which must ask for nothing else, log no error and fit a phone."""
    page, requests, messages = browser.new_page(), [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: messages.append(message.text))

    def open_(report):
        page.goto(report.index.as_uri())
        assert (requests, messages) == ([report.index.as_uri()], [])
        assert page.locator("script, img, iframe, form").count() == 0
        assert not re.search(r"\b(None|nan|Undefined)\b", page.inner_text("body"))
        for width in (375, 1100):
            page.set_viewport_size({"width": width, "height": 900})
            assert page.evaluate(OVERFLOW) == 0
        return page

    yield open_
    page.close()


def test_the_page_shows_the_months_counts(show, clinic):
    page, month = show(clinic.report), clinic.month
    assert page.inner_text("#n-reads") == str(month.count())
    assert page.inner_text("#n-answered") == str(month.count(ending="found"))
    assert (page.inner_text("#n-outages"), page.inner_text("#n-denied")) == ("2", "2")
    for cause in ABSTENTIONS:
        assert page.inner_text(f"#cause-{cause} .num") == str(month.count(ending=cause))
    heights = page.eval_on_selector_all(".chart rect", "all => all.map(each => each.getBBox().height)")
    assert sum(heights) / min(heights) == pytest.approx(month.count(), rel=0.02)
    assert "overdue" in page.inner_text("#requests tbody tr")
    assert "evidence for" in page.inner_text("#evidence h2")


def test_emergency_access_stands_out_on_the_first_screen(show, clinic):
    page = show(clinic.report)
    assert "Emergency access: 1 grant, used for 2 reads." in page.inner_text("#attention")
    assert page.locator("#attention").bounding_box()["y"] < 500
    assert "night-registrar" in page.inner_text("#emergency")
    shade = "each => getComputedStyle(each).backgroundColor"
    assert page.eval_on_selector("#emergency", shade) != page.eval_on_selector("#grants", shade)


def test_a_screen_reader_gets_names_for_charts_and_tables_and_links_that_lead_somewhere(show, clinic):
    page = show(clinic.report)
    assert page.get_by_role("img", name="Reads over time").count() == 1
    assert page.locator("svg:not([aria-label], [aria-hidden])").count() == 0
    assert page.locator("table:not(:has(caption)), th:not([scope])").count() == 0
    assert page.locator("details tbody tr").count() == 31
    targets = page.eval_on_selector_all("a", "all => all.map(each => each.getAttribute('href'))")
    assert set(targets) == {f"#{section}" for section in SECTIONS}
    assert all(page.locator(target).count() == 1 for target in set(targets))


def test_nothing_is_cut_off_in_print(show, clinic):
    page = show(clinic.report)
    page.emulate_media(media="print")
    page.set_viewport_size({"width": A4_TEXT_WIDTH, "height": 900})
    assert page.evaluate(OVERFLOW) == 0
    assert 3 <= len(re.findall(rb"/Type /Page\b", page.pdf(format="A4"))) <= 8


def test_an_empty_store_has_every_section_and_no_alarm(show, memory, tmp_path):
    page = show(memory.audit.report(tmp_path / "out"))
    assert page.eval_on_selector_all("section", "all => all.map(each => each.id)") == SECTIONS
    assert (page.inner_text("#n-reads"), page.locator(".alarm").count()) == ("0", 0)


def test_a_name_stays_text_and_a_long_table_points_to_its_file(show, memory, tmp_path):
    name = '</td><script>document.title = "taken"</script><img src="x.png">' + "w" * 180
    memory.grant(name, subject=ALL)
    memory.acting_as(name).recall("Anything?")
    for number in range(30):
        memory.grant(f"agent-{number}", subject="Maren")
    page = show(memory.audit.report(tmp_path / "out"))
    assert page.inner_text("#grants tbody th") == name
    assert "25 of 31 are shown. grants.csv has them all." in page.inner_text("#grants")


def test_a_summary_shows_which_counts_are_hidden(show, clinic, tmp_path):
    page = show(clinic.auditor.audit.report(tmp_path, min_count=5))
    assert page.locator("#reads_by_ending tr", has_text="Outage").locator(".num").inner_text() == "hidden"
