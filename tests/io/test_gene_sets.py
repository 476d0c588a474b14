"""Gene sets read alike, however they were saved."""

import gzip

import pandas as pd
import pytest

from corrgraph import read_gene_sets

SETS = {"wound, healing": ["NA", "007", "Größe"], "=cycle": ["CDK1", "007"]}
GMT = "wound, healing\tabout\tNA\t007\tGröße\n=cycle\t\tCDK1\t007\n"
LONG = pd.DataFrame(
    [(name, gene) for name in SETS for gene in SETS[name]], columns=["gs_name", "Gene symbol"]
)
FILES = {
    "plain.gmt": GMT.encode(),
    "unnamed.txt": GMT.encode(),
    "windows.gmt": ("My sets\n\n" + GMT.replace("007\n", "007 \t\t\n"))
    .replace("\n", "\r\n")
    .encode("utf-16"),
    "commas.gmt": '"wound, healing",about,NA,007,Größe\n=cycle,,CDK1,007,\n'.encode("cp1252"),
    "enrichr.gmt.gz": gzip.compress(GMT.replace("007", "007,1.0").encode()),
    "repeats.gmt": (GMT + "=cycle\tagain\tCDK1\nempty\tabout\n").encode(),
    "long.csv": LONG.to_csv(index=False).encode("utf-8-sig"),
    "numbered.csv": LONG.to_csv(sep=";").encode(),
    "turned.tsv": LONG.iloc[:, ::-1].to_csv(sep="\t", index=False).encode(),
    "wide.csv": LONG.assign(note="x\ty").iloc[:, [2, 1, 0]].to_csv().replace("x\ty", "", 4).encode(),
    "bare.tsv": LONG.to_csv(sep="\t", index=False, header=False).encode(),
    "lists.tsv": "pathway\tgenes\nwound, healing\tNA, 007, Größe\n=cycle\tCDK1;007\n".encode(),
}


@pytest.mark.parametrize("name", FILES)
def test_every_form_reads_alike(name, tmp_path):
    (tmp_path / name).write_bytes(FILES[name])
    assert read_gene_sets(tmp_path / name) == SETS


def test_a_workbook_with_the_genes_first_and_no_headings(tmp_path):
    genes = [f"G{k}" for k in range(9)]
    pd.DataFrame({0: genes, 1: ["a", "b", "a"] * 3}).to_excel(tmp_path / "x.xlsx", header=False, index=False)
    assert read_gene_sets(tmp_path / "x.xlsx")["b"] == genes[1::3]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("empty.gmt", "", "no row"),
        ("names.gmt", "a\tabout\nb\tabout\n", "no set has a member"),
        ("three.csv", "a,G1,0.5\na,G2,0.2\n", "one row has 3: a, G1, 0.5"),
        ("page.gmt", "<html>Please log in</html>", "web page"),
    ],
)
def test_what_holds_no_sets_is_refused(name, text, message, tmp_path):
    (tmp_path / name).write_text(text)
    with pytest.raises(ValueError, match=f"Cannot read {name}: .*{message}"):
        read_gene_sets(tmp_path / name)
