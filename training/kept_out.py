"""Which cases the judge is trained on, and which are kept out of its training. Needs no torch."""

from itertools import groupby
from typing import Literal

from training.cases import FOLDER, RAW, Case, read_all, read_folder

Group = Literal["training", "fitting", "reporting"]

# Designs are chosen, and the gate's weights and thresholds fitted, on these English trades.
FITTING = (
    "current_accounts",
    "friends_outdoors",
    "general_practice",
    "motor_insurance",
    "thread_outpatient_care",
)
# Nothing is chosen or fitted on these.
REPORTING = (
    "cards_and_fraud",
    "friends_careers",
    "physiotherapy",
    "private_health_cover",
    "thread_building_site",
)


def cases(group: Group, language: str = "*") -> list[Case]:
    """Other languages have too few files to spare any, so each file's last two cases are kept out."""
    chosen: list[Case] = []
    for (tongue, trade), grouped in groupby(read_all(language), lambda case: (case.language, case.trade)):
        own = list(grouped)
        if tongue != "en":
            chosen += {"training": own[:-2], "fitting": own[-2:-1], "reporting": own[-1:]}[group]
        elif group == ("fitting" if trade in FITTING else "reporting" if trade in REPORTING else "training"):
            chosen += own
    return chosen


def more_cases(language: str = "en") -> list[Case]:
    """Cases with coarser kinds and no marked answers. They are only ever trained on."""
    return read_all(language, FOLDER.with_name("more_cases"))


def raw_cases(group: Group) -> list[Case]:
    """Messy files. Those that are kept out are by writers who saw no training case."""
    return read_folder(RAW / ("choosing" if group == "fitting" else group))


def raw_in_other_languages(group: Group) -> list[Case]:
    """Every fifth case is for fitting. None is for reporting, which XQuAD serves for."""
    every = read_all(folder=RAW / "languages")
    return [case for at, case in enumerate(every) if group == ("fitting" if at % 5 == 4 else "training")]
