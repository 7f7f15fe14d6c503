import re
import shutil
import tempfile

import pytest
from playwright.sync_api import sync_playwright

from mmvqa.apis import VideoQAInferencer
from tests.browsers import firefox_tab
from tests.stored import MODEL


@pytest.fixture(scope="session")
def trained():
    return VideoQAInferencer(MODEL, show_progress=False)


@pytest.fixture(scope="session")
def pretrained(tiny):
    return VideoQAInferencer(
        tiny("blip"), evidence=tiny("siglip"), dtype="float32", show_progress=False
    )


@pytest.fixture
def stored(tmp_path, monkeypatch):
    """Gives the files that servers of this test hold."""
    (folder := tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return lambda: [path for path in folder.glob("mmvqa_uploads_*/**/*") if path.is_file()]


@pytest.fixture(scope="module")
def browser():
    if (chromium := shutil.which("chromium") or shutil.which("google-chrome")) is None:
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser):
    """A tab that fails its test by a script's error, a dialog, or a request to another host."""
    tab, faults = browser.new_page(), []
    tab.on("dialog", lambda dialog: faults.append(dialog.message) or dialog.dismiss())
    tab.on("pageerror", lambda error: faults.append(error))
    tab.route(
        re.compile(r"^http(?!://127\.0\.0\.1:)"),
        lambda route: faults.append(route.request.url) or route.abort(),
    )
    yield tab
    tab.close()
    assert not faults


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    if (program := shutil.which("firefox-esr")) is None:
        pytest.skip("firefox-esr is not installed")
    with firefox_tab(program, tmp_path_factory.mktemp("firefox")) as tab:
        yield tab
