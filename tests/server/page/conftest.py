import os
import shutil
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect, sync_playwright

FLAGS = (
    "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update"
    " --disable-sync --disable-software-rasterizer --disable-smooth-scrolling"
)
# By way of an unknown page, so that nothing of the last one is left for a test to find.
GO_ON = """async ([user, address]) => {
  if (document.querySelector("#who > span")?.textContent !== user) return false;
  const go = (to) => new Promise((done) => (addEventListener("hashchange", done, { once: true }), location.assign(to)));
  await go(address.replace("#/", "#/no-"));
  await go(address);
  return true;
}"""
expect.set_options(timeout=30_000)


@pytest.fixture(scope="package")
def window(server):
    """One for all these tests. Playwright runs an event loop in this thread, so it must not outlive them."""
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if path is None:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("chromium is not on PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=FLAGS.split())
        tab, faults = browser.new_page(viewport={"width": 1280, "height": 800}, reduced_motion="reduce"), []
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
    """Follow a link to one of the pages. Loading is slow, so only the home page and another role start afresh."""

    def visit(page="", role="curator", **view):
        address = f"#/{page}?{urlencode(view, doseq=True)}"
        if not (page and tab.evaluate(GO_ON, [role, address])):
            tab.goto(f"{server.url}/?token={server.tokens[role]}{address}")
        return tab

    return visit


@pytest.fixture
def own(server, fresh):
    """A space of the test's own, in the server's store."""
    with server.local(fresh) as space:
        yield space
