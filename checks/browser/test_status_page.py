"""The status page of real nodes in Chromium. Needs playwright, and `chromium` on the PATH."""

import csv
import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from benchmarks.live import live_cluster, wait_until
from peer.data import load

HOSTILE = ["<img src=x onerror=alert(1)>", "</script><script>alert(2)</script>"]


@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium")
    assert path, "install chromium"
    expect.set_options(timeout=30_000)
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=path) as browser,
    ):
        yield browser


@contextmanager
def opened(browser, node, **options):
    """The page, which must load nothing from elsewhere, break no policy and raise no error."""
    wait_until(lambda: node.metric("gossiplearn_models_received_total") >= 20)  # It has learned.
    faults = []
    with browser.new_page(**options) as page:
        page.on("request", lambda r: r.url.startswith(node.url) or faults.append(r.url))
        page.on("console", lambda m: "Failed to load" in m.text or faults.append(m.text))
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: faults.append(dialog.message))
        page.goto(node.url)
        expect(page.get_by_role("status").first).to_have_text("Ready")
        yield page
    assert not faults


def predict(page, **values):
    for name, value in values.items():
        page.get_by_label(name).fill(str(value))
    page.get_by_role("button", name="Predict").click()
    return page.locator("#answer")


def test_the_curve_peers_traffic_and_form(browser, tmp_path):
    test = [f"--test={tmp_path / 'test.jsonl'}"]
    with (
        live_cluster(tmp_path, load(learner="logistic"), nodes=3, first=test) as node,
        opened(browser, node) as page,
    ):
        expect(page.locator("#peers li")).to_have_count(2)
        expect(page.locator("#lead-name")).to_have_text("Test error, voted")
        line = page.locator("polyline.voted")
        expect(line).not_to_have_attribute("points", line.get_attribute("points"))
        assert "NaN" not in page.locator("#chart").inner_html()
        expect(page.locator("#traffic")).to_contain_text("kB")

        flower = {"sepal_length": 5.1, "sepal_width": 3.5, "petal_length": 1.4, "petal_width": 0.2}
        expect(predict(page, **flower)).to_contain_text("setosa")
        expect(page.locator("#probabilities progress")).to_have_count(3)
        expect(predict(page, petal_width="wide")).to_contain_text("'wide' is not a number")


@pytest.mark.parametrize(
    ("options", "answer"),
    [
        ({"learner": "regression", "label": "petal_width"}, "mean of"),
        ({"learner": "kmeans", "k": 3}, "Cluster"),
    ],
)
def test_other_tasks_on_a_dark_phone(browser, tmp_path, options, answer):
    phone = {"color_scheme": "dark", "viewport": {"width": 360, "height": 700}}
    with live_cluster(tmp_path, load(**options)) as node, opened(browser, node, **phone) as page:
        expect(page.locator("#lead-name")).to_have_text("Agreement")
        expect(predict(page, sepal_length=5)).to_contain_text(answer)
        expect(page.locator("body")).to_have_css("background-color", "rgb(15, 18, 23)")
        assert page.locator("html").evaluate("page => page.scrollWidth") == 360


def test_hostile_names_and_labels_stay_text(browser, tmp_path):
    with (tmp_path / "hostile.csv").open("w") as file:
        rows = [[i % 2 + i / 1000, i % 7, HOSTILE[i % 2]] for i in range(60)]
        csv.writer(file).writerows([[*HOSTILE, "y"], *rows])
    dataset = load(tmp_path / "hostile.csv", learner="logistic")
    with live_cluster(tmp_path / "cluster", dataset) as node, opened(browser, node) as page:
        expect(page.locator("label")).to_have_text(HOSTILE)
        expect(predict(page, **{HOSTILE[0]: 0})).to_contain_text(HOSTILE[0])
        expect(page.locator("#probabilities bdi")).to_have_text(HOSTILE)
        assert page.locator("img, script").count() == 1


def test_it_says_when_the_node_is_gone(browser, tmp_path):
    with browser.new_page() as page:
        with live_cluster(tmp_path, load()) as node:
            page.goto(node.url)
            expect(page.locator("#state")).to_have_text("Ready")
        expect(page.locator("#state")).to_have_text("No answer from the node")


def test_a_page_of_another_origin_cannot_post_samples(browser, tmp_path):
    post = "([url, body]) => fetch(url, {method: 'POST', mode: 'no-cors', body}).then(() => 0)"
    row = '{"x": [1, 2, 3, 4], "y": "setosa"}'
    with live_cluster(tmp_path, load()) as node, browser.new_page() as page:
        for origin, taken in [(f"http://localhost:{node.port}", 0), (node.url, 1)]:
            page.goto(f"{origin}/healthz")
            page.evaluate(post, [f"{node.url}/samples", row])
            assert node.metric("gossiplearn_samples_total") == taken
