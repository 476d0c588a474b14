"""The result of a screen, and its ways out: tables, graph objects and files."""
