"""Driving a page by scripts alone, which works in both browsers."""

import base64
from contextlib import contextmanager
from types import SimpleNamespace

DROP = """files => {
    const dataTransfer = new DataTransfer();
    for (const [name, text] of files) {
        dataTransfer.items.add(new File([Uint8Array.from(atob(text), c => c.charCodeAt())], name));
    }
    const event = new DragEvent("drop", {dataTransfer, bubbles: true, cancelable: true});
    document.querySelector("#player").dispatchEvent(event);
}"""


def drop(tab, *files):
    tab.evaluate(
        DROP, [[file.name, base64.b64encode(file.read_bytes()).decode()] for file in files]
    )


@contextmanager
def firefox_tab(program, folder):
    """Yield Firefox with the ``goto`` and the ``evaluate`` of a Playwright page."""
    from marionette_driver.marionette import Marionette

    places = dict(workspace=str(folder), gecko_log=str(folder))
    driver = Marionette(bin=program, app="fxdesktop", port=0, headless=True, **places)

    def evaluate(function, argument=None):
        script = f"return ({function})(arguments[0])"
        return driver.execute_script(script, [argument], sandbox=None)

    try:
        driver.start_session()
        yield SimpleNamespace(goto=driver.navigate, evaluate=evaluate)
    finally:
        driver.cleanup()
