"""The questionnaire and the tour, driven in headless Chromium. Every answer here is a script's."""

import json
import os
import secrets
import shutil
import subprocess
import sys
import time
from importlib.util import find_spec
from pathlib import Path
from urllib.request import urlopen

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from signing_at_scale.base.tables import read_table
from signing_at_scale.baselines.pose import train_pose_baseline
from signing_at_scale.baselines.regression import RegressionConfig
from signing_at_scale.baselines.video import VIDEO_BASELINES
from signing_at_scale.data.corpus import Sentence
from signing_at_scale.nn.schedule import Schedule
from signing_at_scale.nn.transformer import TransformerConfig
from signing_at_scale.pose.features import features_of
from signing_at_scale.study.answers import read_answers
from signing_at_scale.study.questionnaire import make_study
from signing_at_scale.study.stimuli import Stimuli
from signing_at_scale.video.styles import SignGAN

ROOT = Path(__file__).parents[1]
CHROMIUM = os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("google-chrome")
PATIENCE = 120_000  # milliseconds, for JupyterLab
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs Chromium on the PATH, or CHROMIUM")


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def page(browser):
    context = browser.new_context(viewport={"width": 1200, "height": 1000})
    yield context.new_page()
    context.close()


def rivals(design, folder, pipeline, sign):
    """The options that give a design its untrained baseline."""
    if design == "comprehension":
        sentences = [Sentence("", "regen", ("REGEN",))]
        tiny = RegressionConfig(TransformerConfig(layers=1, heads=2, width=16, hidden=32))
        train_pose_baseline(
            "momp", "gloss", sentences, [features_of(sign)], folder, Schedule(steps=1, device="cpu"), tiny
        )
        return ["--baseline", folder / "baseline.safetensors", "--size", 256]
    if design == "realism":
        for method in ("vid2vid", "signgan-paper"):
            recipe = VIDEO_BASELINES[method][1]
            generator = recipe.architecture(recipe.configured(64).generator)
            SignGAN(generator, pipeline.renderer.styles, {}).save(folder / f"{method}.safetensors")
        return ["--baseline", folder / "vid2vid.safetensors", "--signgan", folder / "signgan-paper.safetensors"]
    return ["--size", 256]


def take_part(page, study, participant, wanted):
    """Answer every screen with the answers that `wanted` accepts, and return the first video of each."""
    key = {row["answer"]: row for row in read_table(study / "key.csv", ["answer", "meaning"])}
    page.goto((study / "questionnaire" / "index.html").as_uri())
    page.get_by_role("spinbutton").fill(str(participant))
    page.get_by_role("button", name="Start").click()
    first_videos = []
    while page.locator("video").count():
        page.wait_for_function("[...document.querySelectorAll('video')].every(video => video.duration > 0)")
        first_videos.append(page.locator("video").first.get_attribute("src"))
        expect(page.get_by_role("button", name="Next")).to_be_disabled()
        for choice in page.locator("fieldset input").all():
            if wanted(key[choice.get_attribute("value")]):
                choice.check()
        page.get_by_role("button", name="Next").click()
    with page.expect_download() as download:
        page.get_by_role("button", name="Save answers").click()
    download.value.save_as(study / download.value.suggested_filename)
    return first_videos


def ours(row):
    return row["meaning"] == "ours"


def by_look(row):
    return row["meaning"] == {"skeleton": "2", "photo-realistic": "5"}[row["condition"]]


@pytest.mark.parametrize(
    ("design", "glosses", "wanted", "column", "expected"),
    [
        ("comprehension", "REGEN", ours, "ours (%)", [100]),
        ("coarticulation", "MORGEN", lambda row: row["meaning"] == "equal", "equal (%)", [100, 100]),
        ("realism", "REGEN", ours, "ours (%)", [100, 100]),
        ("recognition", "MORGEN NORD REGEN SUED WIND", lambda row: "signed" in row["meaning"], "mean", [5]),
        ("ratings", "REGEN\nSONNE", by_look, "mean", [5, 2, 3]),
    ],
)
def test_a_study_from_stimuli_to_results(
    page, run, tmp_path, pipeline, sign, design, glosses, wanted, column, expected
):
    (tmp_path / "texts.txt").write_text(glosses)
    (tmp_path / "intro.txt").write_text(introduction := "<img src=x onerror='document.title=1'></script> & welcome")
    study = tmp_path / "my study"
    options = rivals(design, tmp_path, pipeline, sign)
    texts = ["--texts", tmp_path / "texts.txt", "--glosses", "--introduction", tmp_path / "intro.txt"]
    assert run("study", "make", design, "-o", study, *texts, *options).status == 0
    page.goto((study / "questionnaire" / "index.html").as_uri())
    expect(page.get_by_text(introduction)).to_be_visible()

    first, second = (take_part(page, study, participant, wanted) for participant in (1, 2))
    assert design == "recognition" or not set(first) & set(second)  # the sides are exchanged
    rows = json.loads(run("study", "analyse", study, "--json").out)
    assert [float(row[column].split()[0]) for row in rows] == expected
    assert {row["participants"] for row in rows} == {2} and (study / "results.png").exists()

    page.goto((study / "questionnaire" / "index.html").as_uri() + "?participant=2")
    page.get_by_role("button", name="Start").click()
    page.get_by_role("button", name="That was me").click()  # a reload loses nothing
    assert page.locator("textarea").input_value() == next(study.glob("answers-*-2.csv")).read_text()
    assert "not empty" in run("study", "make", design, "-o", study, *texts, *options).err


class Blank(Stimuli):
    """Stimuli of a few black frames, for tests that are about the page."""

    def video(self, *arguments, **options):
        return lambda: iter(np.zeros((5, 64, 64, 3), np.uint8))


@pytest.fixture
def study(tmp_path, pipeline):
    """A study of four screens, each with two videos."""
    link = "https://example.org/" + "consent" * 30
    make_study("coarticulation", ["REGEN", "SONNE"], Blank(pipeline, from_glosses=True), tmp_path, introduction=link)
    return tmp_path


def press(page, *names):
    for name in names:
        page.get_by_role("button", name=name).click()


def start(page, study, participant=1):
    page.goto(f"{(study / 'questionnaire' / 'index.html').as_uri()}?participant={participant}")
    press(page, "Start")


def answer(page, *choices):
    for choice in choices:
        page.get_by_role("radio", name=choice).check()
        press(page, "Next")


def save(page, path):
    """Save the answers, and return for each whether it is "No difference"."""
    with page.expect_download() as download:
        press(page, "Save answers")
    download.value.save_as(path)
    return [row["answer"] == "equal" for row in read_table(path, ["answer"])]


def test_a_correction_survives_a_reload_and_replaces_an_earlier_file(page, study):
    start(page, study)
    answer(page, "Video A", "Video A")
    press(page, "Stop and save")
    assert save(page, study / "early.csv") == [False, False]
    press(page, "Back", "Back")
    page.get_by_role("radio", name="No difference").check()  # and no Next
    start(page, study)
    press(page, "That was me")
    expect(page.get_by_role("radio", name="No difference")).to_be_checked()
    press(page, "Next")
    answer(page, "Video B", "Video B")
    assert save(page, study / "all.csv") == [False, True, False, False]
    responses = read_answers(study)
    assert [each.meaning == "equal" for each in responses.answers] == [False, True, False, False]
    assert responses.cautions() == []


def test_a_second_tab_erases_nothing(page, study):
    other = page.context.new_page()
    start(other, study)
    page.bring_to_front()
    start(page, study)
    answer(page, "Video A", "No difference", "No difference")
    other.bring_to_front()
    expect(other.get_by_role("radio", name="Video A")).to_be_checked()
    answer(other, "No difference")
    press(other, "Stop and save")
    assert save(other, study / "answers.csv") == [True, True, True]


def test_a_used_number_is_not_taken_over(page, study):
    start(page, study)
    answer(page, "No difference")
    start(page, study)
    expect(page.get_by_text("already been used in this browser, and 1 of 4")).to_be_visible()
    press(page, "Enter another number")
    page.get_by_role("spinbutton").fill("2")
    press(page, "Start", "Stop and save")
    assert save(page, study / "second.csv") == []


@pytest.mark.parametrize(
    "fault",
    [
        "Object.defineProperty(window, 'localStorage', { get() { throw new DOMException('', 'SecurityError'); } })",
        "Storage.prototype.setItem = () => { throw new DOMException('', 'QuotaExceededError'); }",
    ],
)
def test_without_storage_the_page_warns_and_works(page, study, fault):
    page.add_init_script(fault)
    start(page, study)
    expect(page.get_by_text("does not keep your answers")).to_be_visible()
    answer(page, "Video A", "No difference", "Video B", "No difference")
    assert save(page, study / "answers.csv") == [False, True, False, True]


def test_a_screen_without_its_video_cannot_be_answered(page, study):
    start(page, study)
    shown = page.locator("video").last.get_attribute("src")
    (study / "questionnaire" / shown).unlink()
    start(page, study)
    expect(page.get_by_text("A video cannot be played")).to_be_visible()
    expect(page.get_by_role("radio").first).to_be_disabled()


def test_on_a_phone_videos_fill_the_width_and_play_once(page, study):
    page.set_viewport_size({"width": 390, "height": 844})
    page.goto((study / "questionnaire" / "index.html").as_uri())
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    start(page, study)
    assert [video.bounding_box()["width"] for video in page.locator("video").all()] == [358, 358]
    page.wait_for_function("[...document.querySelectorAll('video')].every(video => video.ended)")
    expect(page.get_by_role("button", name="Play Video B")).to_be_visible()


def test_three_keys_answer_a_screen(page, study):
    start(page, study)
    expect(page.get_by_text("Choose an answer to go on")).to_be_visible()
    for key in ["Tab", "Space", "Enter"] * 4:
        page.keyboard.press(key)
    assert save(page, study / "answers.csv") == [False] * 4


@pytest.fixture
def lab(tmp_path, unused_port):
    """JupyterLab on a copy of the tour, with no look-ups of news, updates or extensions."""
    shutil.copy(ROOT / "nbs" / "index.ipynb", tmp_path)
    token = secrets.token_hex()
    folders = ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR")
    settings = tmp_path / "jupyter" / "lab" / "user-settings" / "@jupyterlab" / "notebook-extension"
    settings.mkdir(parents=True)
    (settings / "tracker.jupyterlab-settings").write_text('{"windowingMode": "none"}')
    options = [f"--port={unused_port}", "--ip=127.0.0.1", "--no-browser", "--allow-root"]
    options += ["--LabApp.news_url=", "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"]
    server = subprocess.Popen(
        [sys.executable, "-m", "jupyterlab", *options, "--LabApp.extension_manager=readonly"],
        cwd=tmp_path,
        env=os.environ | dict.fromkeys(folders, str(tmp_path / "jupyter")) | {"JUPYTER_TOKEN": token},
    )
    try:
        for _ in range(300):
            try:
                urlopen(f"http://127.0.0.1:{unused_port}/api").close()
                break
            except OSError:
                time.sleep(0.2)
        yield f"http://127.0.0.1:{unused_port}/lab/tree/index.ipynb?token={token}"
    finally:
        server.terminate()
        server.wait(30)


def enter(widget, text):
    widget.get_by_role("textbox").fill(text)
    widget.get_by_role("textbox").press("Enter")


def check_interruption(page, tour):
    """A new sentence removes the old video and shows its glosses at once, and Jupyter's stop button ends the work."""
    enter(tour, "Anna und Jonas backen einen Kuchen für Oma. " * 3)
    expect(tour.get_by_text("Painting")).to_be_visible()
    expect(tour).to_contain_text("KUCHEN")
    expect(tour.get_by_role("textbox")).to_be_disabled()
    assert tour.locator("img").count() == 1 and tour.locator("video").count() == 0
    page.locator("[data-command='notebook:interrupt-kernel']").first.click()
    expect(tour).to_contain_text("Stopped")
    expect(tour.get_by_role("textbox")).to_be_enabled()
    assert tour.locator("video").count() == 0


def test_every_widget_answers_in_jupyterlab(page, lab, tmp_path):
    changes = [
        ("video", lambda widget: enter(widget, "Ulm")),
        ("img", lambda widget: widget.get_by_role("textbox").press_sequentially("apfel")),
        ("img", lambda widget: widget.get_by_role("slider").press("End")),
        ("video", lambda widget: enter(widget, "SONNE")),
        ("video", lambda widget: widget.get_by_role("combobox").first.select_option("skeleton")),
    ]
    if find_spec("mediapipe"):
        changes.append(("img", lambda widget: widget.get_by_role("combobox").first.select_option("SONNTAG")))

    expect.set_options(timeout=PATIENCE)
    page.set_default_timeout(PATIENCE)
    page.goto(lab)
    expect(page.get_by_text("(ipykernel) | Idle")).to_be_visible()
    page.get_by_role("menuitem", name="Run", exact=True).click()
    page.locator(".lm-Menu [data-command='runmenu:run-all']").click()
    widgets = page.locator(".jp-OutputArea-output.widget-vbox, .jp-OutputArea-output > .widget-vbox")
    expect(widgets).to_have_count(len(changes))

    for number, (widget, (tag, change)) in enumerate(zip(widgets.all(), changes)):
        shown = widget.locator(tag)
        before = shown.get_attribute("src")
        change(widget)
        expect(shown).not_to_have_attribute("src", before)
        expect(widget.get_by_text("Painting")).to_be_hidden()
        page.wait_for_function("shown => (shown.naturalWidth || shown.videoWidth) > 0", arg=shown.element_handle())
        widget.screenshot(path=tmp_path / f"widget-{number}.png")
    expect(widgets.first).to_contain_text("ULM (fingerspelled)")
    expect(widgets.nth(1).get_by_role("combobox")).to_have_value("APFEL")
    assert np.all(widgets.first.locator("video").evaluate("video => [video.videoWidth == 256, video.duration > 1]"))
    check_interruption(page, widgets.first)
    assert not page.locator("[data-mime-type='application/vnd.jupyter.stderr']").count()
