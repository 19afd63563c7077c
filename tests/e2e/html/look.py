"""Opens a page in headless Chromium and prints what it found, as JSON.

Usage: look.py PAGE [FOLDER]. With a folder, screenshots are saved there.
"""

import base64
import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

VIEWS = [
    ("desk", 1000, "light"),
    ("desk", 1000, "dark"),
    ("phone", 375, "light"),
    ("phone", 375, "dark"),
]
FLAGS = [
    "--headless",
    "--remote-debugging-pipe",
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--hide-scrollbars",
    "--no-first-run",
    "--no-pings",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-default-apps",
    "--disable-domain-reliability",
    "--disable-extensions",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND",
]
PROBLEMS = {"Log.entryAdded", "Runtime.consoleAPICalled", "Runtime.exceptionThrown"}
TIME_LIMIT_S = 80
MAX_SCREENSHOT_HEIGHT = 12000


class Browser:
    """One tab, driven by the DevTools protocol over descriptors 3 and 4."""

    def __init__(self, profile):
        self.channel, theirs = socket.socketpair()
        self.channel.settimeout(TIME_LIMIT_S)
        # Chromium refuses its sandbox to root.
        sandbox = ["--no-sandbox"] if os.geteuid() == 0 else []
        command = ["chromium", *FLAGS, *sandbox, f"--user-data-dir={profile}"]
        self.process = subprocess.Popen(
            ["sh", "-c", 'exec "$@" 3<&0 4<&0 </dev/null >&2', "sh", *command],
            stdin=theirs,
            start_new_session=True,
        )
        theirs.close()
        self.unread, self.events, self.calls, self.tab = b"", [], 0, {}

    def open_tab(self):
        target = self.call("Target.createTarget", url="about:blank")
        self.tab = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in ["Page", "Network", "Runtime", "Log"]:
            self.call(f"{domain}.enable")

    def call(self, method, **params):
        self.calls += 1
        message = {"id": self.calls, "method": method, "params": params, **self.tab}
        self.channel.sendall(json.dumps(message).encode() + b"\0")
        return self.wait_for("id", self.calls)["result"]

    def wait_for(self, key, value):
        while not (found := [event for event in self.events if event.get(key) == value]):
            received = self.channel.recv(1 << 20)
            if not received:
                sys.exit("Chromium ended early")
            *whole, self.unread = (self.unread + received).split(b"\0")
            self.events += map(json.loads, whole)
        return found[0]

    def close(self):
        os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()


def look(browser, url, width, scheme):
    browser.call(
        "Emulation.setDeviceMetricsOverride",
        width=width,
        height=800,
        deviceScaleFactor=1,
        mobile=False,
    )
    browser.call(
        "Emulation.setEmulatedMedia", features=[{"name": "prefers-color-scheme", "value": scheme}]
    )
    browser.events.clear()
    browser.call("Page.navigate", url=url)
    browser.wait_for("method", "Page.loadEventFired")
    script = Path(__file__).with_suffix(".js").read_text()
    view = browser.call("Runtime.evaluate", expression=script, returnByValue=True)["result"][
        "value"
    ]
    view["console"] = [
        event["params"] for event in browser.events if event.get("method") in PROBLEMS
    ]
    asked = [
        e["params"]["request"]["url"]
        for e in browser.events
        if e.get("method") == "Network.requestWillBeSent"
    ]
    view["requests"] = [other for other in asked if other != url and not other.startswith("data:")]
    return view


def screenshot(browser, width, height):
    clip = {
        "x": 0,
        "y": 0,
        "width": width,
        "height": min(height, MAX_SCREENSHOT_HEIGHT),
        "scale": 1,
    }
    return base64.b64decode(
        browser.call("Page.captureScreenshot", clip=clip, captureBeyondViewport=True)["data"]
    )


def main(page, folder=None):
    views = []
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        browser = Browser(profile)
        try:
            browser.open_tab()
            for device, width, scheme in VIEWS:
                view = look(browser, Path(page).resolve().as_uri(), width, scheme)
                views.append({"name": f"{device}-{scheme}", **view})
                if folder:
                    Path(folder, f"{device}-{scheme}.png").write_bytes(
                        screenshot(browser, width, view["height"])
                    )
        finally:
            browser.close()
    print(json.dumps(views))


if __name__ == "__main__":
    main(*sys.argv[1:])
