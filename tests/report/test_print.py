"""The report on paper."""

import io
import re

import numpy as np
import pytest
from bs4 import BeautifulSoup
from matplotlib import colors, image

from corrgraph._answer.charts import NEGATIVE

poppler = pytest.importorskip("report.reader").poppler


@pytest.mark.firefox_too
def test_it_prints_whole_on_a4(visit, written, screen, tmp_path):
    annotations = {f"heading{k:02}": [f"value{k:02}"] * len(screen.variables_) for k in range(15)}
    page = visit(written(screen, annotations))
    page.click("#zoom-in")
    pdf = page.printed(tmp_path)
    sheets = BeautifulSoup(poppler("pdftotext", "-bbox", pdf, "-"), "html.parser")("page")
    words = [word for sheet in sheets for word in sheet("word")]
    assert float(sheets[0]["width"]) == pytest.approx(595, abs=2)
    assert max(float(word["xmax"]) for word in words) < 595 - 20
    text = " ".join(word.text for word in words)
    assert all(f"heading{k:02}" in text and f"value{k:02}" in text for k in range(15))
    assert "Rajaratnam" in text

    # The picture lies between its heading and its key, so it is whole if they share a sheet.
    key = next(word for word in words if word.text == "negative")
    number = sheets.index(key.parent) + 1
    assert "Network" in key.parent.text.split()
    png = poppler("pdftoppm", "-png", "-r", 144, "-f", number, "-l", number, pdf)
    pixels = image.imread(io.BytesIO(png))[..., :3]
    left, top, bottom = (round(2 * float(key[side])) for side in ("xmin", "ymin", "ymax"))
    assert np.abs(pixels[top:bottom, left - 30 : left] - colors.to_rgb(NEGATIVE)).sum(2).min() < 0.05
    assert (np.abs(pixels[:top] - colors.to_rgb("#0072b2")).sum(2) < 0.05).sum() > 2000


def test_a_long_table_has_its_headings_on_every_sheet(page, tmp_path):
    for _ in range(2):
        page.click("#edges .more")
    sheets = poppler("pdftotext", "-layout", page.printed(tmp_path), "-").decode().split("\f")
    headed = [sheet for sheet in sheets if re.search(r"Variable +Partner +Correlation", sheet)]
    assert len(page.table("#edges")) == 250 and len(headed) >= 4


def test_a_chosen_module_is_printed_with_its_members_and_their_signs(page, tmp_path):
    page.click("#key button", "1 (")
    name, sign = page.table("#panel").query("Variable.str.startswith('g')").iloc[0, :2]
    text = poppler("pdftotext", "-layout", page.printed(tmp_path), "-").decode()
    assert "Module 1" in text and re.search(rf"{name} +{re.escape(sign)} ", text) and "SVG" not in text
