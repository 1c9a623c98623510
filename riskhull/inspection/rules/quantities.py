"""Groups the encoded features into the quantities that a rule can refer to."""

from dataclasses import dataclass
from itertools import groupby
from typing import Literal

from riskhull.preprocessing.base import Feature
from riskhull.preprocessing.calendar import CYCLES, SECONDS_PER_DAY
from riskhull.preprocessing.category import RANK_LABEL

QuantityKind = (
    Literal["number", "missing", "category", "rank", "date", "seconds"]
    | Literal["hour", "weekday", "month", "in_month", "in_year"]
)

# Sine and cosine features are excluded, because a threshold on them is not readable.
_CYCLE_KINDS: dict[str, QuantityKind] = {
    "hour": "hour",
    "weekday": "weekday",
    "month": "month",
    "day of month": "in_month",
    "day of year": "in_year",
}
_KINDS_BY_SUFFIX = {
    label: kind for name, kind in _CYCLE_KINDS.items() for label in CYCLES[name].labels
}
_UNITS = {"date": SECONDS_PER_DAY, "hour": SECONDS_PER_DAY, "in_month": 100.0, "in_year": 100.0}


@dataclass(frozen=True)
class Quantity:
    """One feature, or consecutive mutually exclusive indicator features."""

    kind: QuantityKind
    first_feature: int
    n_indicators: int = 0

    @property
    def span(self) -> slice:
        return slice(self.first_feature, self.first_feature + max(self.n_indicators, 1))

    @property
    def unit(self) -> float:
        """The factor from the raw feature to the unit in which cuts are rounded: seconds or %."""
        return _UNITS.get(self.kind, 1.0)

    @property
    def is_time(self) -> bool:
        """Whether cuts are in seconds."""
        return self.kind in ("date", "seconds", "hour")

    @property
    def tolerance(self) -> float:
        """The rounding error by which a computed feature may fall below a cut that it equals."""
        return 1e-10 if self.kind in ("rank", "hour", "in_month", "in_year") else 0.0


def get_feature_suffix(feature: Feature) -> str:
    """Return the "Monday" of a feature named "date (Monday)"."""
    return feature.name[len(feature.column) + 2 : -1]


def find_quantities(features: list[Feature]) -> list[Quantity]:
    quantities = []
    keys = [(feature.column, _get_kind(feature)) for feature in features]
    for (_, kind), group in groupby(range(len(keys)), keys.__getitem__):
        indices = list(group)
        if kind in ("category", "weekday", "month"):
            quantities.append(Quantity(kind, indices[0], len(indices)))
        elif kind:
            quantities += [Quantity(kind, index) for index in indices]
    return quantities


def _get_kind(feature: Feature) -> QuantityKind | None:
    match feature.role:
        case "number":
            return "number" if feature.name == feature.column else "seconds"
        case "text":
            return "number"
        case "missing_indicator":
            return "missing"
        case "trend":
            return "date"
        case "calendar":
            return _KINDS_BY_SUFFIX.get(get_feature_suffix(feature))
        case "category_summary" if get_feature_suffix(feature) == RANK_LABEL:
            return "rank"
        case "indicator" if not feature.name.startswith(f"{feature.column} is rare"):
            return "category"
    return None
