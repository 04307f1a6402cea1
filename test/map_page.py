"""map_page.py BUILD: drives the page of a zoomable map in headless Chromium, from a local file."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from typing import Any

from selenium.webdriver import Chrome, ChromeOptions, Keys
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
         "--disable-background-networking", "--disable-component-update", "--window-size=900,700"]
MARKUP = "</script><script>window.ran = 1</script><img src=x onerror=window.ran=1><!--"
PAGE = "a #1 <b>?%41.html"

# Only the western half has cells, so half of the tiles are not written.
SETUP = [
    "create array c (t(0:2), y(0:499), x(0:1999)) of int64",
    "update c set c[0:2, 0:499, 0:999] assign marray i in [0:2, 0:499, 0:999] values i[0]",
    "CREATE VIRTUAL TABLE p USING arraydb_records(geom POINT, kind TEXT)",
    f"INSERT INTO p VALUES (ST_Point(990, 250), '{MARKUP}'), (ST_Point(100, 100), 'plain')",
    f".plot '{PAGE}' --title '{MARKUP}' c; --label '{MARKUP}' --by kind p; --heat p",
]

# The names of the tiles that show, once all have loaded.
TILES = """
    const images = [...document.querySelectorAll("img.leaflet-tile")];
    const ready = images.every(image => image.complete && image.naturalWidth === 256) &&
        !document.querySelector(".leaflet-zoom-anim");
    return ready ? images.map(image => image.src.split("/").pop()) : null;"""


class MapPage(unittest.TestCase):
    folder: Path
    browser: Chrome

    @classmethod
    def setUpClass(cls) -> None:
        cls.folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        shell = Path(sys.argv[1]).resolve() / "arraydb"
        subprocess.run([shell, "map.adb", *SETUP], cwd=cls.folder, check=True)
        options = ChromeOptions()
        options.binary_location = shutil.which("chromium") or "chromium"
        for flag in [*FLAGS, f"--user-data-dir={cls.folder / 'profile'}"]:
            options.add_argument(flag)
        if hasattr(os, "geteuid") and os.geteuid() == 0:
            options.add_argument("--no-sandbox")
        options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
        service = Service(shutil.which("chromedriver") or "chromedriver")
        cls.browser = Chrome(service=service, options=options)
        cls.addClassCleanup(cls.browser.quit)

    def setUp(self) -> None:
        self.browser.get("about:blank")
        self.browser.get_log("performance")
        self.browser.get_log("browser")
        self.browser.get((self.folder / PAGE).as_uri())
        self.wait_for_tiles("0-0-1-")

    def tearDown(self) -> None:
        self.assertEqual(self.browser.get_log("browser"), [])
        events = [json.loads(line["message"])["message"]
                  for line in self.browser.get_log("performance")]
        addresses = [event["params"]["request"]["url"] for event in events
                     if event["method"] == "Network.requestWillBeSent"]
        self.assertTrue(any(address.endswith(".png") for address in addresses))
        local = (self.folder.as_uri(), "data:")
        self.assertEqual([address for address in addresses if not address.startswith(local)], [])

    def find(self, selector: str) -> Any:
        return self.browser.find_element(By.CSS_SELECTOR, selector)

    def wait_until(self, test: Any) -> None:
        WebDriverWait(self.browser, 10, 0.05).until(
            lambda browser: (names := browser.execute_script(TILES)) is not None and test(names))

    def wait_for_tiles(self, start: str) -> None:
        """Until the first layer shows only tiles of this step and level."""
        self.wait_until(lambda names: {name[:6] for name in names if name[0] == "0"} == {start})

    def test_zooming_loads_finer_tiles(self) -> None:
        for level in 2, 3:
            self.find(".leaflet-control-zoom-in").click()
            self.wait_for_tiles(f"0-0-{level}-")
        self.find(".leaflet-control-zoom-out").click()
        self.wait_for_tiles("0-0-2-")

    def test_the_slider_changes_the_step(self) -> None:
        self.assertEqual(self.find("#steps output").text, "t = 0")
        self.find("#steps input").send_keys(Keys.END)
        self.wait_for_tiles("0-2-1-")
        self.assertEqual(self.find("#steps output").text, "t = 2")
        self.find("#steps button").click()
        self.wait_until(lambda names: any(name.startswith("0-1-") for name in names))

    def test_layers_can_be_hidden(self) -> None:
        self.find("#legend input").click()
        self.wait_until(lambda names: {name[0] for name in names} == {"1", "2"})
        self.find("#legend input").click()
        self.wait_for_tiles("0-0-1-")

    def test_markup_stays_text(self) -> None:
        self.assertEqual(self.browser.title, MARKUP)
        self.assertEqual(self.find("#legend").text.count(MARKUP), 3)
        self.assertIsNone(self.browser.execute_script("return window.ran"))
        self.assertEqual(self.find(".ticks").text.split(), ["0", "1", "2"])


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
