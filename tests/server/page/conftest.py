import os
import shutil
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect, sync_playwright

FLAGS = (
    "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update"
    " --disable-sync"
)
expect.set_options(timeout=30_000)


@pytest.fixture(scope="package")
def window(server):
    """One for all these tests. Playwright runs an event loop in this thread, so it must not outlive them."""
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if path is None:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("chromium is not on PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=FLAGS.split())
        tab, faults = browser.new_page(viewport={"width": 1400, "height": 900}), []
        tab.on("pageerror", lambda error: faults.append(error.stack))
        tab.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        tab.on("console", lambda said: "Content Security Policy" in said.text and faults.append(said.text))
        tab.on("request", lambda sent: sent.url.startswith((server.url, "file:", "blob:")) or faults.append(sent.url))
        yield tab, faults
        browser.close()


@pytest.fixture
def tab(window):
    """An error in a script, a dialog, or a request to anywhere but the server fails the test."""
    tab, faults = window
    faults.clear()
    yield tab
    assert faults == []


@pytest.fixture
def visit(tab, server):
    """Follow a link with a token to one of the pages."""

    def visit(page="", role="curator", **view):
        tab.goto(f"{server.url}/?token={server.tokens[role]}#/{page}?{urlencode(view, doseq=True)}")
        return tab

    return visit


@pytest.fixture
def own(server, fresh):
    """A space of the test's own, in the server's store."""
    with server.local(fresh) as space:
        yield space
