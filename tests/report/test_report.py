"""The content of the rendered report."""

import re
import zipfile
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup

import riskhull
from api_schemas.jobs import JobResult
from riskhull.core.result import (
    Bound,
    Curve,
    Estimate,
    LeaderboardEntry,
    Rule,
    ScenarioEstimate,
    Series,
    Share,
)
from riskhull.metrics import METRIC_NAMES, Metric
from riskhull.model import Model
from riskhull.report import Provenance, render_report
from riskhull.report.axes import Axis
from riskhull.report.formatting import (
    format_amount,
    format_number,
    format_percent,
    format_upper_bound,
    render_message,
)
from workers.storage.documents import load_document

EXAMPLES = Path(__file__).parents[2] / "examples"
SCRIPT_TAG = "<script>{0}</script>"


def render_page(fitted, diagnostics=None, **changes):
    result = fitted.result_.model_copy(update=changes)
    result.diagnostics = result.diagnostics.model_copy(update=diagnostics)
    return BeautifulSoup(render_report(result, fitted.model_), "html.parser")


def get_text(element):
    return " ".join(element.get_text(" ").split())


def get_section_text(page, heading):
    start, parts = page.find("h2", string=heading), []
    for element in start.find_next_siblings():
        if element.name == "h2":
            break
        parts.append(get_text(element))
    return " ".join(parts)


@pytest.fixture(scope="module")
def price_regressor():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(400, 2)), columns=["a", "b"])
    y = pd.Series(5e5 + 1e5 * X["a"] + 2e4 * rng.normal(size=len(X)), name=SCRIPT_TAG)
    return riskhull.RobustRidge(holdout=0.25).fit(X, y)


@pytest.fixture(scope="module")
def fraud_classifier():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 3))
    return riskhull.RiskHullMachine().fit(
        X, np.where(X[:, 0] + rng.normal(size=600) > 2.4, "fraud", "ok")
    )


def test_each_bound_has_a_value_or_a_reason(price_regressor, fraud_classifier):
    lines = [get_text(line) for line in render_page(price_regressor).select(".limit summary")]
    assert len(lines) == len(price_regressor.result_.diagnostics.bounds)
    assert lines[0].startswith("proven Nine in ten") and "not their average or the RMSE" in lines[0]
    limit = float(re.search(r"at most ([\d,]+)", lines[0])[1].replace(",", ""))
    assert 1 <= limit / price_regressor.result_.diagnostics.bounds[0].value < 1.01
    without_holdout = render_page(fraud_classifier)
    assert "no bound on this model's own error is proven" in get_section_text(
        without_holdout, "Certificate"
    )
    for line in lines + [get_text(line) for line in without_holdout.select(".limit summary")]:
        assert re.search(r"at most \d|has no number, because", line) and "`" not in line


def test_headline_reports_auc_for_rare_class(fraud_classifier):
    page = render_page(fraud_classifier)
    assert "ranks new rows" in page.h1.text and "wrong" not in page.h1.text
    assert "of all “fraud”" in get_text(page.select_one(".lede"))
    assert "“fraud”" in get_section_text(page, "Choosing a threshold")
    assert "wrong" in render_page(fraud_classifier, {"baseline": 0.45}).h1.text


@pytest.mark.parametrize("metric", METRIC_NAMES)
def test_baseline_comparison_follows_metric_direction(price_regressor, metric):
    risk = Estimate(metric=metric, value=0.7, low=0.6, high=0.8)
    above, below = ("better", "worse")[:: 1 if Metric.registry[metric].higher_is_better else -1]
    for baseline, verdict in ((0.5, f"is clearly {above}"), (0.9, f"is clearly {below}")):
        assert (
            verdict
            in render_page(price_regressor, {"risk_estimate": risk, "baseline": baseline}).text
        )
    assert (
        "not clearly better"
        in render_page(price_regressor, {"risk_estimate": risk, "baseline": 0.65}).text
    )


def test_missing_upper_limit_is_described(price_regressor):
    risk = Estimate(metric="rmse", value=20, low=15, high=None)
    text = get_text(render_page(price_regressor, {"risk_estimate": risk, "estimates": [risk]}).main)
    assert "15 or more" in text and "no reliable upper limit" in text
    assert not re.search(r"\b(None|inf|nan)\b", text)
    for baseline, verdict in ((108, "is clearly better"), (25, "is not clearly better")):
        page = render_page(price_regressor, {"risk_estimate": risk, "baseline": baseline})
        assert verdict in page.select_one(".verdict").text


def test_bound_below_the_estimate_is_explained(fraud_classifier):
    bound = Bound(
        name="holdout",
        quantity="The served model's true error rate",
        value=0.229,
        confidence=0.95,
        guarantee="finite_sample",
        applies_to="served_model",
        assumptions=[],
        terms={"error_rate": 0.2},
        vacuous=False,
    )
    for value, is_explained in ((0.231, True), (0.21, False)):
        risk = Estimate(metric="error_rate", value=value, low=0.2, high=0.25)
        page = render_page(fraud_classifier, {"risk_estimate": risk, "bounds": [bound]})
        text = get_section_text(page, "Certificate")
        assert "at most 22.9%" in text and "20.0% of the holdout rows wrong" in text
        assert ("below the estimate of 23.1%, because" in text) == is_explained


def test_coefficients_start_with_the_largest_effect():
    table = riskhull.read_table(EXAMPLES / "rents.csv")
    fitted = riskhull.RobustRidge(ignore=["built"]).fit(*table.split_target("rent"))
    page = render_page(fitted)
    first_table = page.find("h2", string="Coefficients").find_next("tbody")
    names = [cell.text for cell in first_table("th")]
    assert names[0] == "area_m2" and sum("listed_on" in name for name in names[:6]) <= 1
    card = get_section_text(page, "Data and options")
    assert "Ignored “built”" in card and "Unusable “listing_id”" in card and "robust_ridge" in card


def test_forecast_has_history_band_steps_and_seasonal_baseline():
    days = np.arange(120)
    X = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=len(days))})
    y = pd.Series(50 + 10 * (days % 7) + np.random.default_rng(0).normal(size=len(days)), name="y")
    fitted = riskhull.Auto(horizon=7, preset="fast").fit(X, y)
    page = render_page(fitted)
    assert page.h1.text.startswith("Up to 7 days ahead")
    assert "than repeating the last season" in page.select_one(".verdict").text
    figure = page.select_one(".series figure")
    legend = [get_text(item) for item in figure.select(".legend li")]
    assert legend == ["actual", "backtest", "forecast", "range"]
    band, _, _, line = (
        np.array(re.findall(r"([\d.]+) ([\d.]+)", path["d"]), float)
        for path in figure.select(".frame path")
    )
    # The y coordinate grows downward.
    assert len(line) == 7 and (band[:7, 1] >= line[:, 1]).all()
    assert (band[:6:-1, 1] <= line[:, 1]).all()
    text = get_section_text(page, "How far ahead the error holds")
    assert "holds up to 7 days ahead" in text and "seasonal naive" in text


def test_model_card_has_lineage_segments_and_shapes_but_no_private_text():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {"income": rng.normal(size=400), "region": rng.choice(["north", "south"], 400)}
    )
    X["email"] = [f"marker{index}@example.com" for index in rng.integers(150, size=len(X))]
    y = pd.Series(np.abs(X["income"]) + (X["region"] == "north"), name="y")
    options = {"families": ["linear", "additive"], "segment_columns": ["region", "email"]}
    fitted = riskhull.Auto(validation="random", preset="fast", **options).fit(X, y)
    provenance = Provenance(filename=SCRIPT_TAG, dataset_sha256="ab12", tags={"team": "risk"})
    html = render_report(fitted.result_, fitted.model_, provenance)
    page = BeautifulSoup(html, "html.parser")
    assert "marker" not in html and not page.script
    card = get_section_text(page, "Data and options")
    assert f"File {SCRIPT_TAG} SHA-256 ab12" in card and "team: risk" in card
    assert f"north {(X['region'] == 'north').sum()} rows" in get_section_text(page, "Segments")
    assert re.search("region.*north.*south", get_section_text(page, "Effect of each column"))
    path = page.find("figcaption", string="income").parent.select_one(".frame path")["d"]
    points = np.array(re.findall(r"([\d.]+) ([\d.]+)", path), float)
    assert 25 < points[points[:, 1].argmax(), 0] < 75


def test_scenarios_leaderboard_and_rules_are_escaped(price_regressor):
    risk = price_regressor.result_.diagnostics.risk_estimate
    scenarios = [
        ScenarioEstimate(name="like_training", column=None, risk_estimate=risk),
        ScenarioEstimate(name="new_groups", column=SCRIPT_TAG, risk_estimate=risk),
    ]
    entry = {"options": {"sigmas": [1, 2]}, "risk_estimate": risk, "difference": risk, "fit_s": 1}
    verdicts = {"auto": "best", "rhm": "no_worse", "dyadic": "undecided", "besov": "worse"}
    page = render_page(
        price_regressor,
        {"scenarios": scenarios, "scenario": "new_groups"},
        leaderboard=[
            LeaderboardEntry(method=method, verdict=verdict, tied_with_best=True, **entry)
            for method, verdict in verdicts.items()
        ],
        rules=[
            Rule(
                conditions=["a < 1", SCRIPT_TAG],
                prediction=True,
                probabilities=[0.3, 0.7],
                scenario="new_groups",
                n_rows=7,
                error=0.25,
            )
        ],
    )
    assert page.h1.text.startswith(f"On rows with a new “{SCRIPT_TAG}”") and not page.script
    leaderboard = get_section_text(page, "Leaderboard")
    assert re.search("auto served.*rhm no worse.*dyadic undecided.*besov worse", leaderboard)
    assert f"a < 1 and {SCRIPT_TAG} true 7 25.0%" in get_section_text(page, "Rules")


def test_long_lists_keep_full_names_and_count_omitted_items(price_regressor):
    names = [f"{'How satisfied were you with the service? ' * 3}{index}" for index in range(320)]
    columns = [Share(name=name, share=1 / 320) for name in names]
    text = get_section_text(render_page(price_regressor, columns=columns), "Columns that matter")
    assert "first 12 of 320 columns" in text and "The last 20 are only" in text
    assert names[0] in text and names[299] in text


def test_uninformative_plots_are_omitted_and_classes_have_legend(price_regressor):
    def make_curve(name, style, *series):
        return Curve(name=name, title=name, x_label="x", y_label="y", series=series, style=style)

    curves = [
        make_curve("one level", "bars", Series(name="hat", x=[0], y=[1])),
        make_curve("flat", "lines", Series(name="best", x=[1, 2, 3], y=[5, 5, 5])),
        make_curve("classes", "points", *(Series(name=f"c{i}", x=[i], y=[-i]) for i in range(12))),
    ]
    page = render_page(price_regressor, {"curves": curves}, columns=[Share(name="a", share=1)])
    assert [caption.text for caption in page("figcaption")] == ["classes"]
    assert len({mark["color"] for mark in page.select(".legend path")}) == 12
    assert not page.select(".bar") and "Only “a”" in page.text


def test_tick_labels_are_exact_and_do_not_overlap():
    rng, suffixes = np.random.default_rng(0), {"k": "e3", "M": "e6", "B": "e9"}
    for _ in range(1000):
        size = 10 ** rng.uniform(-20, 20)
        values = size * (rng.choice([0, 1, -30, 1e4]) + rng.normal(size=rng.integers(1, 4)))
        axis = Axis.from_values(values, is_log=rng.random() < 0.3, is_horizontal=True)
        positions = axis.to_percent(list(axis.ticks))
        assert len(positions) and positions.min() > -1e-6 and positions.max() < 100 + 1e-6
        for value, label in axis.ticks.items():
            assert float(label.translate(str.maketrans(suffixes))) == pytest.approx(value, abs=0)
        # A label takes about 7 of the 270 pixels for each character.
        for (left, first), (right, second) in pairwise(
            zip(positions, axis.ticks.values(), strict=True)
        ):
            assert 2.7 * (right - left) > 3.5 * (len(first) + len(second))


def test_number_formats_preserve_extremes_and_bounds():
    fractions = [0, 0.00004, 0.1234, 0.99996, 1]
    assert list(map(format_percent, fractions)) == [
        "0.0%",
        "0.0040%",
        "12.3%",
        "99.9960%",
        "100.0%",
    ]
    assert list(map(format_number, [0.99996, 999.7, -0.0, 123456.7])) == [
        "0.99996",
        "1,000",
        "0",
        "123,457",
    ]
    assert (format_upper_bound(167.2), format_upper_bound(0.04912, as_percent=True)) == (
        "168",
        "5.0%",
    )
    assert format_amount(7.40213) == "7.4021"


def test_backticks_render_as_code_outside_quotations():
    message = "The model's `holdout` skips 'a `b` <i>', but not `ignore`."
    page = BeautifulSoup(render_message(message), "html.parser")
    assert [code.text for code in page("code")] == ["holdout", "ignore"]
    assert "'a `b` <i>'" in page.text


def test_every_format_1_result_renders():
    with zipfile.ZipFile(Path(__file__).parents[1] / "stored" / "format-1.zip") as archive:
        models = [name for name in archive.namelist() if name.endswith(".model")]
        for name in models:
            stored = archive.read(name.replace("models/", "results/").replace(".model", ".json"))
            result, model = load_document(JobResult, stored), Model.from_bytes(archive.read(name))
            page = BeautifulSoup(render_report(result, model), "html.parser")
            assert page.h1.text.startswith("This model") and page.figure
            assert not re.search(r"`|\b(None|nan)\b", get_text(page.main))
    assert len(models) >= 5
