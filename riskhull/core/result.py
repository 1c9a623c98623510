"""The results of fits, predictions and evaluations. These are also the service's responses."""

from typing import Annotated, Any, Literal, TypedDict

from pydantic import BaseModel, ConfigDict, Field

from riskhull.core.options import Task

Scalar = bool | int | float | str | None
Label = bool | int | float | str
Hyperparameters = dict[str, Scalar]
ScenarioName = Literal["like_training", "new_groups", "later_rows"]


class ResultModel(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)


class Notice(ResultModel):
    """A warning, or a report of something that was dropped, imputed or inferred."""

    code: str = Field(description="A stable name for this kind of notice.")
    message: str = Field(description="What happened, and what to do about it.")


class Estimate(ResultModel):
    """An estimate with an interval at the job's confidence level."""

    metric: str = Field(description="What is estimated, such as `error_rate` or `rmse`.")
    value: float = Field(description="The estimate.")
    low: float = Field(description="Lower end of the interval.")
    high: float | None = Field(
        description="Upper end of the interval; null if the data support no finite one."
    )


class Metrics(ResultModel):
    """Standard metrics. Those that do not apply to the task are null."""

    balanced_accuracy: float | None = Field(None, description="Mean recall over the classes.")
    auc: float | None = Field(None, description="Area under the ROC curve, one-vs-rest.")
    log_loss: float | None = Field(None, description="Mean negative log-likelihood of the labels.")
    confusion_matrix: list[list[float]] | None = Field(
        None, description="Row counts by true class (rows) and predicted class (columns)."
    )
    mae: float | None = Field(None, description="Mean absolute error.")
    r2: float | None = Field(None, description="Fraction of the target's variance explained.")
    median_absolute_error: Estimate | None = Field(
        None, description="Its interval holds under heavy tails too."
    )


class Oracle(ResultModel):
    """Validation risks over the candidates."""

    best: float = Field(description="The best candidate's, which is optimistic.")
    mean: float = Field(description="Their mean.")
    worst: float = Field(description="The worst candidate's.")
    selected: float = Field(description="The candidates' risks averaged by their weights.")


class Assumption(ResultModel):
    statement: str = Field(description="A condition that the bound requires.")
    status: Literal["holds", "fails", "unverifiable"] = Field(
        description="Whether the data and the options satisfy it."
    )


class Bound(ResultModel):
    """An upper bound and the type of its guarantee."""

    name: str = Field(description="A stable name.")
    quantity: str = Field(description="What is bounded.")
    value: float | None = Field(description="The bound; null when its constants are unknown.")
    confidence: float | None = Field(description="Confidence level; null if in expectation.")
    guarantee: Literal["finite_sample", "plug_in", "up_to_constants"] = Field(
        description="`finite_sample` has explicit constants; `plug_in` puts estimates into a "
        "theorem; `up_to_constants` gives only terms."
    )
    applies_to: Literal["served_model", "validation_models", "idealised_estimator"] = Field(
        description="The model that the bound is about."
    )
    assumptions: list[Assumption] = Field(description="Its conditions.")
    terms: dict[str, Scalar] = Field(description="The quantities in its formula.")
    vacuous: bool = Field(description="True if the bound is no tighter than a trivial one.")


class Series(ResultModel):
    name: str = Field(description="Its legend entry.")
    x: list[float] = Field(description="Horizontal positions.")
    y: list[float] = Field(description="Vertical positions.")


class Curve(ResultModel):
    """One plot."""

    name: str = Field(description="A stable name.")
    title: str = Field(description="A heading for display.")
    x_label: str = Field(description="What x measures.")
    y_label: str = Field(description="What y measures.")
    series: list[Series] = Field(description="The plotted data.")
    style: Literal["lines", "points", "bars"] = Field("lines", description="How to draw it.")
    log_x: bool = Field(False, description="Whether x is best shown on a log scale.")
    log_y: bool = Field(False, description="Whether y is best shown on a log scale.")
    chosen_x: float | None = Field(None, description="The x that the method chose.")


class ClassCoverage(ResultModel):
    label: Label = Field(description="The true class.")
    n_rows: int = Field(description="Its number of validation rows.")
    coverage: float = Field(description="The fraction of them whose 90% set contains it.")


class ScenarioEstimate(ResultModel):
    """The error to expect on one kind of new row."""

    name: ScenarioName = Field(description="The kind of row.")
    column: str | None = Field(description="The column that holds the groups or the times.")
    risk_estimate: Estimate = Field(description="The job's metric on such rows.")


class OperatingPoint(ResultModel):
    """The result of predicting the positive class at or above a probability threshold."""

    threshold: float = Field(description="The threshold.")
    precision: float = Field(description="The fraction of flagged rows that are positive.")
    recall: float = Field(description="The fraction of positive rows that are flagged.")
    flagged: float = Field(description="The fraction of all rows that are flagged.")


class StepValue(ResultModel):
    step: int = Field(description="Periods ahead, from 1.")
    value: float = Field(description="The job's metric at that step.")


class SeriesExample(ResultModel):
    """One series' latest periods and its forecast, for plotting."""

    series: dict[str, Scalar] = Field(description="Its value in each key column.")
    times: list[str | int] = Field(description="The periods of `history`, then of `forecast`.")
    history: list[float | None] = Field(description="The target; null for a missing period.")
    backtests: list[float | None] = Field(
        description="For each period of `history`, its backtest forecast or null."
    )
    forecast: list[float] = Field(description="The next `horizon` periods, at average covariates.")
    intervals: list[list[float]] = Field(description="Their [low, high] pairs at 90% coverage.")


class ForecastDiagnostics(ResultModel):
    frequency: str = Field(description="Such as `daily`, `business daily` or `every 15 minutes`.")
    season_length: int = Field(description="The periods in the shortest cycle, or 1.")
    horizon: int = Field(description="How many periods ahead `risk_estimate` holds.")
    time_column: str = Field(description="The column that holds the periods.")
    series_columns: list[str] = Field(description="The columns that identify a series.")
    future_columns: list[str] = Field(description="The covariates that a forecast needs ahead.")
    n_series: int = Field(description="The number of series.")
    backtest_windows: int = Field(description="The number of backtests, each with its own fit.")
    by_step: list[StepValue] = Field(description="The error at each step ahead.")
    examples: list[SeriesExample] = Field(description="A large, a median and a small series.")


class Segment(ResultModel):
    """The error and the calibration on the rows that share a value of one column."""

    column: str = Field(description="The column.")
    value: str | None = Field(description="A category or a range; null for missing values.")
    n_rows: int = Field(description="The number of scored rows.")
    risk_estimate: Estimate | None = Field(description="The metric on them, if it is defined.")
    mean_prediction: float | None = Field(
        description="The mean predicted value, or probability of the positive or predicted class."
    )
    mean_target: float | None = Field(description="The mean target, or that class's frequency.")
    bias: Estimate | None = Field(None, description="`mean_prediction` minus `mean_target`.")


class Diagnostics(ResultModel):
    risk_estimate: Estimate = Field(
        description="The job's metric on new rows of the highest-risk scenario, corrected for "
        "selection."
    )
    scenario: ScenarioName | None = Field(None, description="The scenario of `risk_estimate`.")
    scenarios: list[ScenarioEstimate] = Field(
        [], description="The estimate for each requested or detected kind of new row."
    )
    baseline: float = Field(
        description="The job's metric for the best constant prediction, or for a forecast that "
        "of the seasonal naive forecast."
    )
    estimates: list[Estimate] = Field([], description="Every metric that applies to the task.")
    operating_points: list[OperatingPoint] | None = Field(
        None, description="For two classes, precision and recall at several thresholds."
    )
    metrics: Metrics = Field(description="Other metrics, from the same out-of-fold predictions.")
    oracle: Oracle = Field(description="Validation risks over the candidates.")
    bounds: list[Bound] = Field(description="Upper bounds, each with its type of guarantee.")
    curves: list[Curve] = Field(description="Named series for plotting.")
    coverage_by_class: list[ClassCoverage] | None = Field(
        None, description="The coverage of 90% prediction sets in each class."
    )
    segments: list[Segment] = Field([], description="The error by each of `segment_columns`.")
    forecast: ForecastDiagnostics | None = Field(None, description="For time series.")


class WeightedCandidate(ResultModel):
    weight: float = Field(description="Its weight in the served model.")
    hyperparameters: Hyperparameters = Field(description="What defines the candidate.")
    validation_risk: float = Field(description="Its value of the job's metric on validation rows.")


class Share(ResultModel):
    name: str = Field(description="A column or a family of candidates.")
    share: float = Field(description="Its fraction of the total; the fractions sum to 1.")


class Rule(ResultModel):
    """One cell of a partition. Every row meets exactly one rule."""

    conditions: list[str] = Field(description="What its rows have in common, in the table's units.")
    prediction: Label = Field(description="The predicted class.")
    n_rows: int = Field(description="Its number of training rows.")
    error: float = Field(description="The fraction of them that have another class.")
    probabilities: list[float] = Field(
        description="The predicted probabilities, in the order of `classes`."
    )
    scenario: ScenarioName | None = Field(
        None,
        description="Its scenario, if the model has several. Each has a full set of rules.",
    )


class ShapeFunction(ResultModel):
    """One column's effect in an additive model, relative to its mean over the training rows."""

    column: str = Field(description="The column.")
    feature: str = Field(description="The column, or one part of a date or a time.")
    label: Label | None = Field(None, description="The class, if there are more than two.")
    kind: Literal["number", "category"] = Field(description="What `values` holds.")
    values: list[float | str] = Field(
        description="Increasing knots, between which the effect is linear; or the categories."
    )
    effects: list[float] = Field(description="The effect of each of `values`.")
    missing_effect: float | None = Field(None, description="The effect of a missing value.")
    other_effect: float | None = Field(None, description="The effect of an unlisted category.")
    slope_below: float = Field(0.0, description="The slope below the first knot.")
    slope_above: float = Field(0.0, description="The slope above the last knot.")


class ShapeLink(ResultModel):
    """From the intercept plus a row's effects to its prediction."""

    scale: Literal["target", "log", "log_odds"] = Field(description="The scale of the effects.")
    intercepts: list[float] = Field(description="One, or one for each of more than two classes.")
    sums: list[float] = Field(description="Increasing sums; empty for more than two classes.")
    predictions: list[float] = Field(
        description="The served value, rate or calibrated probability at each of `sums`."
    )
    label: Label | None = Field(None, description="For two classes, whose probability it is.")


class LeaderboardEntry(ResultModel):
    """One of the methods that were compared."""

    method: str = Field(description="Its name.")
    options: dict[str, Any] = Field(description="Its method-specific options.")
    risk_estimate: Estimate = Field(description="The job's metric, on the shared validation rows.")
    comparison_estimate: Estimate | None = Field(
        None,
        description="The metric that ranks the methods: the job's, or `log_loss` for classes "
        "when no option names a metric.",
    )
    difference: Estimate = Field(
        description="That metric minus the best method's, on the same rows. The interval allows "
        "for the number of methods compared."
    )
    verdict: Literal["best", "no_worse", "undecided", "worse"] | None = Field(
        None,
        description="`worse` if that interval excludes 0. Otherwise `no_worse` if it excludes a "
        "loss 10% above the best method's, and else `undecided`.",
    )
    tied_with_best: bool = Field(
        description="Whether the difference is neither significant nor above 10% of the best loss."
    )
    fit_s: float = Field(description="Its fitting time in seconds.")


class FitResult(ResultModel):
    """The selected candidates and the diagnostics of a fit."""

    task: Task = Field(description="The task, as given or inferred.")
    method: str = Field(description="The method's name.")
    n_rows: int = Field(description="Rows used for fitting and validation.")
    n_sealed_rows: int | None = Field(
        None, description="Holdout rows, which were excluded from fitting to certify the model."
    )
    confidence: float = Field(description="The confidence level of every interval and bound.")
    classes: list[Label] | None = Field(None, description="The labels, for classification.")
    repeated_rows: Literal["independent", "grouped"] = Field(
        description="How duplicate rows were treated, as given or inferred."
    )
    hyperparameters: Hyperparameters = Field(description="Of the highest-weight candidate.")
    n_candidates: int = Field(description="Candidates considered, pruned ones included.")
    weights: list[WeightedCandidate] = Field(
        description="The candidates in the served model, by decreasing weight. Weights sum to 1."
    )
    families: list[Share] | None = Field(None, description="Weight by family of candidates.")
    columns: list[Share] | None = Field(
        None,
        description="How much the model's squared error rises when each column is permuted, "
        "largest first. Columns without a significant effect are omitted.",
    )
    coefficients: dict[str, float] | None = Field(
        None, description="A linear model's coefficients by feature name, in the table's units."
    )
    intercept: float | None = Field(None, description="A linear model's intercept.")
    shape_functions: list[ShapeFunction] | None = Field(
        None, description="Each column's effect, if all members are linear or additive."
    )
    shape_link: ShapeLink | None = Field(None, description="How those effects give a prediction.")
    rules: list[Rule] | None = Field(None, description="A `dyadic` model, in full.")
    leaderboard: list[LeaderboardEntry] | None = Field(
        None, description="When several methods were compared, each of them, best first."
    )
    details: dict[str, Scalar] = Field(
        description="Method-specific values, such as the duality gap."
    )
    diagnostics: Diagnostics = Field(description="Risk estimates, bounds and curves.")
    notices: list[Notice] = Field(description="What was dropped, imputed or inferred.")


class Prediction(ResultModel):
    """A model's predictions for a set of rows."""

    predictions: list[Label] = Field(description="One per row, in the target's type and format.")
    classes: list[Label] | None = Field(None, description="The order of `probabilities`.")
    probabilities: list[list[float]] | None = Field(
        None, description="Calibrated probabilities of each class."
    )
    sets: list[list[Label]] | None = Field(
        None, description="Label sets that contain the true label at the requested coverage."
    )
    intervals: list[list[float]] | None = Field(
        None, description="[low, high] pairs that contain the target at the requested coverage."
    )
    scenarios: list[ScenarioName] | None = Field(
        None, description="The scenario that served each row, if the model has several."
    )
    base: list[float] | None = Field(
        None, description="With `explain`, each row's prediction before any column is known."
    )
    contributions: list[dict[str, float]] | None = Field(
        None,
        description="With `explain`, each column's effect. With `base`, they add up to the row's "
        "value, or to the probability of its predicted class.",
    )
    words: list[dict[str, dict[str, float]]] | None = Field(
        None, description="With `explain`, the effects of the words of each text column."
    )
    notices: list[Notice] = Field(description="Unseen categories, imputed values and similar.")


class ForecastPoint(TypedDict):
    series: Annotated[dict[str, Scalar], Field(description="The value of each key column.")]
    time: Annotated[str | int, Field(description="In ISO 8601, or the table's period number.")]
    step: Annotated[int, Field(description="Periods after the series' history, from 1.")]
    prediction: Annotated[float, Field(description="The forecast.")]
    low: Annotated[float, Field(description="Lower end of the prediction interval.")]
    high: Annotated[float, Field(description="Upper end of the prediction interval.")]


class Forecast(ResultModel):
    """The next periods of every series."""

    forecasts: list[ForecastPoint] = Field(description="Ordered by series, and then by step.")
    coverage: float = Field(description="How often an interval contains the true value.")
    notices: list[Notice] = Field(description="Imputed covariates, and steps past the horizon.")


class Comparison(ResultModel):
    """A paired test of a model against a reference, on the same rows."""

    difference: Estimate = Field(description="The model's metric minus the reference's.")
    verdict: Literal["better", "worse", "undecided"] = Field(description="Refers to the model.")


class Evaluation(ResultModel):
    """A model's score on labelled rows."""

    n_rows: int = Field(description="Labelled rows that were scored.")
    n_training_rows: int = Field(0, description="Rows left out because they repeat training rows.")
    risk_estimate: Estimate = Field(description="The model's error on the scored rows.")
    baseline: float = Field(description="The same for the best constant prediction.")
    estimates: list[Estimate] = Field([], description="Every metric that applies to the task.")
    comparison: Comparison | None = Field(None, description="With `against` or `against_column`.")
    metrics: Metrics = Field(description="Other metrics.")
    segments: list[Segment] = Field([], description="The error by each column of `by`.")
    bounds: list[Bound] = Field(description="The `holdout` bound on the served model.")
    notices: list[Notice] = Field(description="What was dropped or imputed.")
