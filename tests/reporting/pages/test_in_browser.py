import pytest

from contract_court.reporting.render import render
from tests.support.browser import browser  # noqa: F401
from tests.support.results import blocked, crowd, signed_case, survey

pytestmark = pytest.mark.browser


@pytest.fixture
def open_page(browser, tmp_path):  # noqa: F811
    """Opens a result's page, and afterwards checks that it asked for nothing else and logged no error."""
    stray = []
    contexts = []

    def opened(result, width=1200, scheme="light"):
        file = tmp_path / "page.html"
        file.write_text(render(result, "html"), encoding="utf-8")
        contexts.append(browser.new_context(viewport={"width": width, "height": 800}, color_scheme=scheme))
        page = contexts[-1].new_page()
        page.on("request", lambda request: request.url == file.as_uri() or stray.append(request.url))
        page.on("console", lambda message: stray.append(message.text))
        page.on("pageerror", lambda error: stray.append(error))
        page.goto(file.as_uri())
        return page

    yield opened
    for context in contexts:
        context.close()
    assert stray == []


def test_the_first_screen_has_the_worst_fact_and_the_answer(open_page):
    page = open_page(signed_case())
    assert page.inner_text("h1") == "mrr falls from 108,000 to 1,080, 100 times lower"
    answer = page.locator("nav a").last
    assert "until 2026-04-20" in answer.inner_text()
    assert answer.bounding_box()["y"] + answer.bounding_box()["height"] < 800


def test_the_bars_are_drawn_to_scale(open_page):
    page = open_page(signed_case())
    before, after = (
        page.locator(f".charts .{side} i").bounding_box()["width"] for side in ("before", "after")
    )
    assert before / after > 50


def test_every_status_in_the_lineage_is_written_as_well_as_coloured(open_page):
    states = open_page(signed_case()).locator(".lineage .state").all_text_contents()
    assert states == [
        "source table",
        "✕ broken",
        "✕ broken upstream",
        "source table",
        "≠ changed",
        "≠ changed",
    ]


def test_the_page_follows_the_readers_colour_scheme(open_page):
    def brightness(scheme):
        colour = open_page(signed_case(), scheme=scheme).evaluate(
            "getComputedStyle(document.body).backgroundColor"
        )
        return int(colour.removeprefix("rgb(").split(",")[0])

    assert brightness("dark") < 50 < 200 < brightness("light")


@pytest.mark.parametrize("result", [signed_case("_" + "x" * 60), blocked(), crowd(300), survey()])
def test_nothing_spills_sideways_on_a_phone(open_page, result):
    page = open_page(result, width=360)
    page.evaluate("document.querySelectorAll('details').forEach(details => details.open = true)")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_sample_rows_open_from_the_keyboard(open_page):
    page = open_page(signed_case())
    assert not page.get_by_text("91.37").is_visible()
    for _ in range(20):
        page.keyboard.press("Tab")
        if page.evaluate("document.activeElement.textContent") == "Sample rows":
            page.keyboard.press("Enter")
            break
    assert page.get_by_text("91.37").is_visible()


def test_the_heat_map_sorts_from_the_keyboard_and_filters(open_page):
    page = open_page(survey())
    columns = page.locator(".heat tbody th:visible")
    assert columns.all_text_contents() == ["raw.t.price", "raw.t.id", "raw.t.comment"]
    page.get_by_role("button", name="drop").press("Enter")
    assert columns.all_text_contents() == ["raw.t.id", "raw.t.price", "raw.t.comment"]
    page.keyboard.press("Enter")
    assert columns.all_text_contents() == ["raw.t.comment", "raw.t.price", "raw.t.id"]
    page.get_by_label("Filter").fill("PRI")
    assert columns.all_text_contents() == ["raw.t.price"]
    assert not page.get_by_text("No table or column").is_visible()
    page.get_by_label("Filter").fill("nothing")
    assert page.get_by_text("No table or column").is_visible()


def test_on_a_phone_an_open_cell_is_wide_and_focus_is_clear_of_the_headings(open_page):
    page = open_page(survey(), width=360)
    page.set_viewport_size({"width": 360, "height": 200})
    page.evaluate("document.body.style.paddingBottom = '900px'")
    summary = page.locator(".hot summary").first
    summary.evaluate("summary => scrollBy(0, summary.getBoundingClientRect().top - 5)")
    summary.evaluate("summary => summary.focus()")
    headings = page.locator(".heat thead").bounding_box()
    assert summary.bounding_box()["y"] >= headings["y"] + headings["height"]
    summary.press("Enter")
    assert page.locator(".hot details[open] p").bounding_box()["width"] > 200


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_the_deepest_cells_have_enough_contrast(open_page, scheme):
    ratios = (
        open_page(survey(), scheme=scheme)
        .locator(".hot")
        .evaluate_all("""cells => cells.map(cell => {
        cell.style.setProperty("--heat", "50%");
        const canvas = document.createElement("canvas").getContext("2d", {willReadFrequently: true});
        const light = colour => {
            canvas.fillStyle = colour;
            canvas.fillRect(0, 0, 1, 1);
            const pixel = [...canvas.getImageData(0, 0, 1, 1).data];
            const [r, g, b] = pixel.map(v => ((v / 255 + 0.055) / 1.055) ** 2.4);
            return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
        };
        const style = getComputedStyle(cell), ratio = light(style.color) / light(style.backgroundColor);
        return Math.max(ratio, 1 / ratio);
    })""")
    )
    assert min(ratios) >= 4.5
