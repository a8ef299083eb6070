"""The main table for a paper. It needs the package booktabs."""

from speaker_age.metrics.summary import Summary
from speaker_age.report import results as tables
from speaker_age.report.text import printable

ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {"[": "{[}", "]": "{]}", "*": "{*}"}  # after a row's end, these would start its options
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}"}
)


def main_table(results: Summary) -> bytes:
    header, *rows = (
        " & ".join(printable(cell).translate(ESCAPES) for cell in row) + r" \\" for row in tables.main_table(results)
    )
    origin = [f"Data: {results['origin']}."] if results["origin"] else []
    key = [f"{name}: {words}." for name, words in results["descriptions"].items()]
    caption = " ".join([f"{results['title']}.", *origin, *key, *tables.footnotes(results), *results["warnings"]])
    lines = [
        r"\begin{table*}",
        r"\centering",
        rf"\caption{{{printable(caption).translate(ESCAPES)}}}",
        rf"\begin{{tabular}}{{{'l' * len(tables.main_table(results)[0])}}}",
        *(r"\toprule", header, r"\midrule", *rows, r"\bottomrule"),
        r"\end{tabular}",
        r"\end{table*}",
    ]
    return "".join(f"{line}\n" for line in lines).encode()
