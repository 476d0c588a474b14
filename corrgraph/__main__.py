"""``python -m corrgraph`` is the ``corrgraph`` command."""

import sys

from corrgraph.cli import main

if __name__ == "__main__":
    sys.exit(main())
