"""The command as a process of its own."""

import subprocess
import sys

import numpy as np
import pandas as pd

CODE = """
import sys
from corrgraph.cli.process import run_process
print(run_process(), "igraph" in sys.modules, "matplotlib" in sys.modules)
import matplotlib.colors
"""


def test_a_report_is_made_without_matplotlib_which_can_still_be_imported(tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(40, 6)) + 2 * rng.normal(size=(40, 1))).add_prefix("gene")
    table.rename_axis("sample").rename(index="s{}".format).to_csv(tmp_path / "data.csv")
    words = [sys.executable, "-c", CODE, "screen", tmp_path / "data.csv", "--out", tmp_path / "out"]
    done = subprocess.run(words, capture_output=True, text=True, check=True)
    assert done.stdout.splitlines()[-1] == "0 True False"
