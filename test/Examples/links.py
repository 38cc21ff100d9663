# RUN: %python %s
"""The files and headings that the docs name exist, and the README lists every page."""

import re
import unittest

from harness.tool import ROOT

README = ROOT / "README.md"
PAGES = sorted((ROOT / "docs").glob("*.md"))


def read_prose(page):
    text = page.read_text(encoding="utf-8")
    return re.sub(r"^```.*?^```", "", text, flags=re.MULTILINE | re.DOTALL)


def list_anchors(page):
    headings = re.findall(r"^#+ (.*)", read_prose(page), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]


class Links(unittest.TestCase):
    def test_links(self):
        for page in [README, *PAGES]:
            for path, anchor in re.findall(r"\]\((?!http)([^)# ]*)#?([^) ]*)\)", read_prose(page)):
                with self.subTest(page.name, path=path):
                    target = page.parent / path if path else page
                    self.assertTrue(target.exists())
                    if anchor:
                        self.assertIn(anchor, list_anchors(target))

    def test_paths(self):
        folders = "bench|cmake|dialect|examples|include|lib|python|scripts|stdlib|test|tools"
        for page in [README, *PAGES]:
            for path in re.findall(rf"`((?:{folders})/[\w./-]+)[` ]", read_prose(page)):
                with self.subTest(page.name, path=path):
                    self.assertTrue((ROOT / path).exists())

    def test_the_readme_lists_every_page(self):
        listed = re.findall(r"^\| \[.*\]\(docs/(.*)\) \|", read_prose(README), re.MULTILINE)
        self.assertCountEqual(listed, [page.name for page in PAGES])


unittest.main()
