"""The manual's programs run, page by page in an empty folder, and use only what is public."""

import re
from pathlib import Path

import matplotlib
import matplotlib.pyplot as plt
import pytest

ROOT = Path(__file__).parent.parent
BLOCK = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)
MANUAL = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
PAGES = [page for page in MANUAL if BLOCK.search(page.read_text("utf-8"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_code_of_a_page_runs(page, tmp_path, monkeypatch):
    matplotlib.use("agg")
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    for block in BLOCK.findall(page.read_text("utf-8")):
        exec(compile(block, str(page), "exec"), namespace)
    plt.close("all")


def test_examples_use_public_names_only():
    programs = {script.name: script.read_text("utf-8") for script in ROOT.glob("examples/*.py")}
    for page in MANUAL:  # also the ```py blocks, which need files that the package lacks
        programs[page.name] = "".join(re.findall(r"^```py.*?^```", page.read_text("utf-8"), re.S | re.M))
    private = {name: re.findall(r"(?:\.|import )_[a-z]\w*", code) for name, code in programs.items()}
    assert {name: found for name, found in private.items() if found} == {}


def test_the_account_of_a_file_is_printed_as_shown(tmp_path, monkeypatch):
    page, namespace = (ROOT / "docs/files.md").read_text("utf-8"), {}
    monkeypatch.chdir(tmp_path)
    exec(BLOCK.search(page)[1], namespace)
    assert f"```text\n{namespace['expression'].attrs['reading']}\n```" in page
