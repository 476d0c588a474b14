"""Names and annotations that a page could get wrong."""

MARKUP = ["<script>", "</script><b>bold</b>", '<img src="x">', "&lt; @c0 $x {{ 1 }}", "<!--", "=1+1", 'a,"b"']
LONG = ["x" * 200 + "1", "x" * 200 + "2"]
NAMES = [*MARKUP, *LONG, 7892501, *(f"g{k}" for k in range(10, 230))]
ANNOTATIONS = {
    "<i>role</i>": {"g13": "<u>kinase</u>", "g14": "@SUM(A1)"},
    "score": {"g11": 9, "g12": 10, "g13": -1},
    "entrez": {"g15": 100287102},
    "symbol": {f"g{k}": f"SYM{k}" for k in range(10, 230)},
    "tissue": {f"g{k}": ("liver", "brain")[k % 3 == 0] for k in range(10, 230)},
}
