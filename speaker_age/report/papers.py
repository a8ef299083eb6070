"""The papers' own results, to be shown beside those of the recipes that follow their methods."""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Paper:
    authors: str
    year: int
    idea: str  # in a sentence for the first screen
    source: str  # of the figures
    figure: str  # the error rate that the paper gives
    groups: tuple[str, ...]  # of the speakers, for each of which it gives that rate
    rates: Mapping[str, tuple[float, ...]]  # in percent, by the recipes' names for the paper's systems
    caveat: str = ""


PAPERS = {
    "kelly2013": Paper(
        "Kelly, Brümmer and Harte",
        2013,
        "Their method, eigenageing, learns the ways in which voices change with age, and discounts them when scoring.",
        "their Table 1, for 26 speakers of the TCDSA corpus",
        "hter",
        ("male", "female", "all"),
        {
            "gmm-ubm": (19.8, 21.4, 18.0),
            "ea-paper": (12.7, 13.0, 13.2),
            "sc-ageing": (14.2, 17.2, 14.8),
            "sc-ageing-wnorm": (5.9, 7.7, 6.6),
            "sc-ea-wnorm": (3.9, 2.5, 3.5),
        },
        "Each column has thresholds of its own, and counts each person equally, so the figure for everyone need not "
        "lie between the other two. The authors call their last two rows very optimistic, as their impostors came from "
        "another corpus. In the last row, this run uses a variant of the paper's eigenageing, which the report "
        "describes.",
    ),
    "lei2009": Paper(
        "Lei and Hansen",
        2009,
        "Their method describes each voice by a few numbers, called factors, and sets some factors aside for age.",
        "their Tables 1, 2 and 4, for the men of NIST SRE08",
        "eer",
        ("male",),
        {
            "map": (12.69,),
            "map-cc": (8.23,),
            "eigenvoice": (10.06,),
            "age-eigenvoice": (9.90,),
            "jfa-all": (9.07,),
            "jfa-younger": (9.13,),
            "jfa-older": (8.81,),
        },
    ),
}
