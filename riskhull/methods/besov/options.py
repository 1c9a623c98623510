"""The options of `besov`, and the bases that they allow."""

import math
from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field

from riskhull.core.errors import InputError
from riskhull.core.options import Grid
from riskhull.methods.besov.bases import REGULARITY, count_tensor_functions
from riskhull.methods.besov.solvers.program import Penalty

_MAX_TENSOR_WIDTH = 2_500
_MAX_TENSOR_FUNCTIONS = 2_000_000
# `auto` tries the tensor basis only where it costs little more than the others.
_AUTO_TENSOR_WIDTH = 400
# Each spin fits every class, and with many classes later spins barely reduce the error.
_DEFAULT_SPINS, _MANY_CLASS_SPINS, _MANY_CLASSES = 8, 4, 16


@dataclass(kw_only=True, repr=False, eq=False)
class BesovOptions:
    """The method-specific options of `BesovClassifier`."""

    basis: Annotated[
        Literal["auto", "daubechies", "haar", "hat"],
        Field(
            description="`daubechies` is the thesis's tensor basis, for a few columns. `haar` and "
            "`hat` use single columns and screened pairs. `auto` chooses by validation."
        ),
    ] = "auto"
    smoothness: Annotated[
        float,
        Field(
            gt=0,
            le=4,
            description="gamma = s - d/p. Each finer level is penalised 2^gamma times more.",
        ),
    ] = 0.5
    p: Annotated[
        float, Field(ge=1, le=2, description="The norm within a level; 1 gives a sparse model.")
    ] = 1.0
    q: Annotated[
        float, Field(ge=1, le=2, description="The norm across levels; must be 1 when `p` is 1.")
    ] = 1.0
    penalty: Annotated[
        Literal["linear", "squared"], Field(description="The Besov norm, or twice its square.")
    ] = "linear"
    order: Annotated[
        int,
        Field(ge=1, le=max(REGULARITY), description="Vanishing moments of the Daubechies wavelet."),
    ] = 2
    levels: Annotated[
        Annotated[int, Field(ge=1, le=12)] | None,
        Field(description="Resolution levels. Set from the table's size when absent."),
    ] = None
    spins: Annotated[
        Annotated[int, Field(ge=1, le=64)] | None,
        Field(
            description="Fits to average, each on a shifted and stretched grid. When absent, "
            f"{_DEFAULT_SPINS}, or {_MANY_CLASS_SPINS} from {_MANY_CLASSES} classes up."
        ),
    ] = None
    alphas: Annotated[
        Grid | None,
        Field(
            description="Weights of the penalty against the mean hinge loss. When absent, a path "
            "that goes on for as long as validation improves."
        ),
    ] = None

    def get_spin_count(self, n_classes: int) -> int:
        return self.spins or (_DEFAULT_SPINS if n_classes < _MANY_CLASSES else _MANY_CLASS_SPINS)

    def get_tensor_levels(self, n_rows: int, n_features: int) -> int:
        """`levels`, or enough for the finest grid to have about one cell per row."""
        return self.levels or max(1, round(math.log2(n_rows) / n_features))

    def make_penalty(self) -> Penalty:
        return Penalty(self.p, self.q, squared=self.penalty == "squared")

    def check_norm(self) -> None:
        if self.p == 1 and self.q != 1:
            raise InputError(
                f"`q` must be 1 when `p` is 1, and is {self.q:g}. With `p` above 1 and up to 2, "
                "`q` may be from 1 to 2.",
                field="q",
            )

    def get_basis_names(self, n_rows: int, n_features: int) -> list[str]:
        """The bases to validate. Raises `InputError` if the requested one is too large."""
        if self.basis in ("haar", "hat"):
            return [self.basis]
        levels = self.get_tensor_levels(n_rows, n_features)
        # 12 features exceed the limits at any order, and counting for thousands is slow.
        width, n_functions = count_tensor_functions(min(n_features, 12), self.order, levels)
        max_width = _AUTO_TENSOR_WIDTH if self.basis == "auto" else _MAX_TENSOR_WIDTH
        is_feasible = width <= max_width and n_functions <= _MAX_TENSOR_FUNCTIONS
        if self.basis == "auto":
            return ["hat", "haar", "daubechies"] if is_feasible else ["hat", "haar"]
        if not is_feasible:
            raise InputError(
                f"The `daubechies` basis of order {self.order} with {levels} levels is too large "
                f"for {n_features} features: the limits are {_MAX_TENSOR_WIDTH:,} functions over a "
                f"point and {_MAX_TENSOR_FUNCTIONS:,} in all. Lower `order` or `levels`, `ignore` "
                "some columns, or set `basis` to `auto`, `hat` or `haar`.",
                field="basis",
            )
        return [self.basis]

    def estimate_width(self, basis_names: list[str], n_rows: int, n_features: int) -> int:
        """The approximate number of non-zero functions at a point, in the widest basis."""
        if "daubechies" not in basis_names:
            return 10 * min(n_features, 40) + 100
        levels = self.get_tensor_levels(n_rows, n_features)
        return max(count_tensor_functions(n_features, self.order, levels)[0], 100)
