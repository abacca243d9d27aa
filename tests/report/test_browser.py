"""Pages in Chromium: one from a real Tuner, and one whose names and values are full of markup."""

import ast
import math
import os
import time

import pytest
from playwright.sync_api import expect, sync_playwright
from ray import tune
from sklearn.datasets import load_diabetes

from ray_warmstart import HyperUCBScheduler, Task, WarmStartSearch, search_space
from ray_warmstart.report.page import write_search
from tests.report.searches import MARKUP, SPACE, curves, searched
from tests.support.programs import program

NAME, METRIC, OPTION = "<i>kind</i>", "<b>loss</b>", "<a href=x>a</a>"
PHONE = {"viewport": {"width": 390, "height": 800}, "has_touch": True, "is_mobile": True}


@pytest.fixture(scope="module")
def browser():
    flags = ["--enable-unsafe-swiftshader", "--host-resolver-rules=MAP * ~NOTFOUND"]
    flags += ["--disable-background-networking", "--disable-component-update"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium"), args=flags)


@pytest.fixture
def opened(browser):
    """Opens a page, which must cause no error, and no request for anything but itself."""
    problems = []

    def opened(path, **options):
        page = browser.new_page(permissions=["clipboard-read"], **options)
        page.set_default_timeout(120_000)
        page.on("pageerror", lambda error: problems.append(error))
        page.on("console", lambda line: line.type == "error" and problems.append(line.text))
        page.on("request", lambda sent: sent.url != path.as_uri() and problems.append(sent))
        page.goto(path.as_uri())
        return page

    yield opened
    for context in browser.contexts:
        context.close()
    assert problems == []


def drawn(page, selector, index=0):
    plot = page.locator(f"{selector} .plot").nth(index)
    plot.scroll_into_view_if_needed()
    page.wait_for_function("plot => 'drawn' in plot.dataset", arg=plot.element_handle())
    return plot


def centre(element):
    box = element.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


@pytest.fixture(scope="module")
def job(browser, cluster, tmp_path_factory):
    """LightGBM on two workers with the scheduler. One trial raises, one is NaN, one diverges."""
    (X, y), folder = load_diabetes(return_X_y=True), tmp_path_factory.mktemp("job")

    def losses(config):
        from lightgbm import LGBMRegressor

        model = LGBMRegressor(**config, n_jobs=1, verbose=-1).fit(X[:300], y[:300])
        ends = [step * config["n_estimators"] // 9 for step in range(1, 10)]
        return [((model.predict(X[300:], num_iteration=n) - y[300:]) ** 2).mean() for n in ends]

    def trainable(config):
        (folder / f"{os.getpid()}.pid").touch()
        while (
            len([*folder.glob("*.pid")]) < 2
        ):  # or one worker may do it all while the other starts
            time.sleep(0.1)
        assert config["learning_rate"] != 0.01
        for loss in losses(config):
            tune.report({"loss": {0.02: math.nan, 0.03: 1e12}.get(config["learning_rate"], loss)})

    points = [{"learning_rate": rate} for rate in (0.01, 0.02, 0.03)]
    searcher = WarmStartSearch(points_to_evaluate=points, task=Task("lightgbm", "diabetes"), seed=0)
    settings = {"num_samples": 16, "reuse_actors": True, "scheduler": HyperUCBScheduler(max_t=9)}
    tune.Tuner(
        trainable,
        param_space=search_space("lightgbm") | {"n_estimators": 36},
        tune_config=tune.TuneConfig("min", "loss", searcher, **settings),
        run_config=tune.RunConfig("job", str(folder), verbose=0),
    ).fit()
    return searcher, searcher.report(folder / "report.html"), losses


def test_the_copied_dict_trains_the_winner_again(job, opened):
    searcher, path, losses = job
    page = opened(path)
    page.locator("#recommendation").get_by_role("button", name="Copy").click()
    config, best = (
        ast.literal_eval(page.evaluate("navigator.clipboard.readText()")),
        searcher.best(),
    )
    assert config == best.config
    assert config["subsample_freq"] == 1
    assert losses(config)[-1] == best.observed

    assert page.locator("#slices .js-plotly-plot").count() == 0  # it is not in view yet
    statuses = page.locator("#trials td:nth-child(2)").all_inner_texts()
    assert statuses[:3] == ["error", "NaN", "diverged"]
    assert "Stopping trials saved about" in page.locator("#timeline").inner_text()
    timeline = drawn(page, "#timeline")
    assert sorted(timeline.locator(".ytick").all_text_contents()) == ["1", "2"]
    stopped = timeline.locator(".scatterlayer .trace").first.locator(".point")
    assert stopped.count() == statuses.count("stopped")
    page.mouse.click(*centre(stopped.first))
    expect(page.locator("dialog")).to_contain_text("Stopped at training_iteration")


def test_on_a_dark_phone_a_swipe_scrolls_and_a_tap_shows_a_trial(job, opened):
    searcher, path, _ = job
    page = opened(path, color_scheme="dark", **PHONE)
    plot = drawn(page, "#pareto")
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    background = plot.evaluate("plot => plot._fullLayout.paper_bgcolor")
    assert background == "rgb(27, 33, 42)"

    (x, y), before = centre(plot), page.evaluate("scrollY")
    session = page.context.new_cdp_session(page)
    for kind, lift in [("Start", 0), ("Move", 30), ("Move", 60), ("Move", 60), ("End", None)]:
        points = [] if lift is None else [{"x": x, "y": y - lift}]
        session.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": points})
        page.wait_for_timeout(100)
    assert page.evaluate("scrollY") > before
    assert plot.evaluate("plot => plot.layout.yaxis.autorange")

    front = drawn(page, "#pareto").locator(".scatterlayer .trace").last.locator(".point")
    page.touchscreen.tap(*centre(front.last))
    page.wait_for_selector("dialog[open]")
    number = int(page.locator("dialog h2").inner_text().split()[1])
    config = searcher.study.config_of([*searcher.study.log][number - 1])
    assert ast.literal_eval(page.locator("dialog pre").inner_text()) == config


def test_users_text_stays_text_in_every_figure_and_the_table_sorts(opened, tmp_path):
    def results(config, number):
        status, reports = curves(config, number)
        return status, [report | {METRIC: report["loss"]} for report in reports]

    space = SPACE | {"kind": MARKUP, NAME: tune.choice([OPTION, MARKUP])}
    searcher = searched(space, results, METRIC)
    page = opened(write_search(tmp_path / "report.html", searcher.study, title=MARKUP))
    for index in range(page.locator(".plot").count()):
        drawn(page, "main", index)
    assert page.locator(".no-webgl").count() == 0
    assert page.title() == f"{MARKUP}: search report"
    assert MARKUP in page.locator("#trials td").all_inner_texts()
    for section in ("#slices", "#parallel"):
        texts = page.locator(f"{section} :is(text, .axis)").all_text_contents()
        assert {NAME, METRIC, OPTION} <= {*texts}
    drawn(page, "#progress").locator(".scatterlayer .point").last.hover(force=True)
    assert f"{METRIC}: " in page.locator("#progress .hovertext").text_content()
    page.locator("#trials .recommended").click()
    assert ast.literal_eval(page.locator("dialog pre").inner_text()) == searcher.best().config
    assert page.locator(":is(main, dialog) :is(a, img, i)").count() == 0
    page.get_by_role("button", name="Close").click()

    def sorted_by(heading, column):
        page.locator("#trials").get_by_role("button", name=heading).click()
        return page.locator(f"#trials td:nth-child({column})").all_inner_texts()

    *rising, error, nan = sorted_by(METRIC, 3)
    assert (rising, error, nan) == (sorted(rising, key=float), "", "")
    assert sorted_by(METRIC, 3) == [*rising[::-1], "", ""]
    assert sorted_by("Trial", 1) == [str(number) for number in range(1, 21)]
