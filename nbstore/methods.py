"""The list of methods. Settings, commands, `evaluate` and `tune` all go by it."""

from typing import NamedTuple

# A cut-off is a threshold on the ratio of the two best scores, or a minimum for a score.
THRESHOLD, MINIMUM = "threshold", "minimum"


class Listing(NamedTuple):
    home: str  # its module and class in `classifiers/`, which load only when they are needed
    cutoff: str
    smoothing: str | None  # the setting that `tune` varies


METHODS = {
    "auto": Listing("auto.Auto", MINIMUM, None),
    "weighted": Listing("naive_bayes.Weighted", THRESHOLD, "strength"),
    "multinomial": Listing("naive_bayes.Multinomial", THRESHOLD, "alpha"),
    "mixed": Listing("naive_bayes.Mixed", THRESHOLD, "alpha"),
    "binary": Listing("naive_bayes.Binary", THRESHOLD, "alpha"),
    "bernoulli": Listing("naive_bayes.Bernoulli", THRESHOLD, "alpha"),
    "complement": Listing("naive_bayes.Complement", THRESHOLD, "alpha"),
    "fisher": Listing("fisher.Fisher", MINIMUM, "strength"),
}


def has_threshold(method: str) -> bool:
    return METHODS[method].cutoff == THRESHOLD


def cutoff_key(method: str, category: str = "") -> str:
    """The setting that holds a category's cut-off, or that of all which have none of their own."""
    return ".".join(filter(None, [METHODS[method].cutoff, method, category]))
