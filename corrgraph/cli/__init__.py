"""The ``corrgraph`` command. The numeric libraries are imported only once there is work for them."""

from corrgraph.cli.app import main

__all__ = ["main"]
