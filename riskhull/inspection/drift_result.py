"""The result of a drift test. Clients of the service import it without the numerical code."""

from pydantic import Field

from riskhull.core.result import Notice, ResultModel


class ColumnDrift(ResultModel):
    """How one column compares with training."""

    name: str = Field(description="The column.")
    drifted: bool = Field(description="Whether it differs by more than chance explains.")
    size: float = Field(
        description="The largest difference in the share of rows that some range or category "
        "holds, from 0 to 1. It is 0 for a column that has not drifted."
    )
    change: str | None = Field(None, description="That difference, in words.")


class Drift(ResultModel):
    """Whether a table looks like the one that a model was trained on."""

    drifted: bool = Field(
        description="Whether any column has drifted. Rows that are drawn like the training rows "
        "raise it in at most 5% of tables, whatever their width."
    )
    n_rows: int = Field(description="The table's rows.")
    columns: list[ColumnDrift] = Field(description="Each column that the model uses, worst first.")
    notices: list[Notice] = Field(description="Unseen categories, imputed cells and the like.")
