"""``python -m corrgraph`` is the ``corrgraph`` command."""

import sys

from corrgraph.cli.process import run_process

if __name__ == "__main__":
    sys.exit(run_process())
