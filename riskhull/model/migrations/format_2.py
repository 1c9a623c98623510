"""Converts a model document from format 2 to format 3."""

import numpy as np

from riskhull.core.serialization import ArrayLoader, Document
from riskhull.model.migrations import encoder

# For each path in a document, the keys to rename there. `*` stands for every item of a list.
# A path uses the names of format 3, so a parent comes before its children.
type _Renames = dict[str, dict[str, str]]

_BASIS = {"sources": "feature_indices", "shapes": "parameters"}
_RANKS = {"levels": "ranks"}
_LINK = {"ceiling": "max_margin"}
_BAGGED: _Renames = {"": {"ramps": "basis"}, "basis": _BASIS, "link": _LINK}
_TABLES: _Renames = {"members.*.tables": {"bounds": "offsets"}}

_PREDICTOR_RENAMES: dict[str, _Renames] = {
    "additive": _BAGGED,
    "network": _BAGGED | _TABLES,
    "forest": {
        **_BAGGED,
        **_TABLES,
        "": {"ramps": "basis", "edges": "bin_edges"},
        "members.*": {
            "start": "initial_coefficients",
            "inputs": "split_features",
            "cuts": "split_bins",
        },
    },
    "sparse_linear": {
        "": {
            "ngrams": "ngram_effects",
            "level_columns": "category_columns",
            "level_bounds": "category_offsets",
            "levels": "category_effects",
            "unit": "effect_scale",
            "ramps": "basis",
        },
        "basis": _BASIS,
    },
    "dyadic": {"axes.*": {"level_codes": "category_codes"}},
    "trees": {
        "": {"lefts": "left_children", "base": "initial_margins", "classifies": "is_classifier"},
        "inputs": {"plain": "numeric_features"},
        "inputs.categories.*": {"first": "start", "last": "stop"},
    },
    "wavelet": {"ranks": _RANKS},
    "kernel_ridge": {
        "": {"centres": "centers", "bounds": "offsets"},
        "space.ranks": _RANKS,
        "machines.*.link": _LINK,
    },
}
_PREDICTOR_KINDS = {"forest": "boosting", "kernel_ridge": "kernel"}
_POSTPROCESSOR_RENAMES: _Renames = {
    "": {
        "objective": "metric",
        "rule": "decision_rule",
        "calibration": "calibrator",
        "errors": "error_model",
    },
    "error_model": {"unit": "base_scale", "log_size": "log_scale"},
    "error_model.horizon": {"longest": "max_horizon"},
    "intervals": {"degrees": "degrees_of_freedom", "sealed": "holdout"},
    "intervals.holdout": {"errors": "residuals", "centres": "fitted_values"},
    "ranges": {"times": "is_time", "clock": "time_feature", "trends": "correlations"},
    "sets": {"sealed": "holdout"},
    "sets.holdout": {"of_truth": "true_probabilities", "highest": "max_probabilities"},
}
_MODEL_RENAMES: _Renames = {
    "scenarios.*": {"known": "known_rows", "terms": "predictors", "head": "postprocessor"},
    "profile": {"levels": "categories"},
    "profile.fingerprints": {"probes": "sample_hashes", "probe_targets": "sample_targets"},
    "profile.numbers": {"clocks": "is_time_counter", "calendars": "is_calendar_field"},
    "profile.categories.*": {
        "n_levels": "n_categories",
        "most_of_rest": "max_other_count",
        "n_novel": "n_singletons",
    },
}


def migrate_model(model: Document, load_array: ArrayLoader) -> Document:
    """Convert `model` in place, and return it."""
    _rename_keys(model, _MODEL_RENAMES)
    model["encoder"] = encoder.from_format_2(model["encoder"])
    for scenario in model["scenarios"]:
        _migrate_postprocessor(scenario["postprocessor"], load_array)
        scenario["predictors"] = [_migrate_predictor(p, load_array) for p in scenario["predictors"]]
    return model


def _migrate_postprocessor(postprocessor: Document, load_array: ArrayLoader) -> None:
    """Also fill in neutral values for the parts that a model fitted in format 1 lacks."""
    _rename_keys(postprocessor, _POSTPROCESSOR_RENAMES)
    empty = np.empty(0)
    if not postprocessor.get("ranges"):
        ranges: Document = {"features": [], "columns": [], "time_feature": None, "score_range": 0.0}
        arrays = {"low": empty, "high": empty, "is_time": empty > 0, "correlations": empty}
        postprocessor["ranges"] = ranges | arrays
    if not (sets := postprocessor.get("sets")):
        if not postprocessor.get("error_model"):
            zero_curve = {"constant": 0.0, "columns": [], "knots": empty, "heights": empty}
            postprocessor["error_model"] = {"base_scale": 1.0, "log_scale": zero_curve}
        return
    if not sets.get("by_band"):
        no_scores = dict.fromkeys(("scores", "weights", "labels"), empty)
        sets |= {"by_band": no_scores, "band_edges": empty, "is_class_conditional": False}
    positive = postprocessor["metric"].get("positive")
    if positive is None and len(load_array(postprocessor["calibrator"]["biases"])) == 2:
        counts = np.bincount(load_array(sets["conformal"]["labels"]), minlength=2)
        positive = int(counts[1] <= counts[0])
    postprocessor["positive_index"] = positive


def _migrate_predictor(predictor: Document, load_array: ArrayLoader) -> Document:
    if (kind := predictor["kind"]) in ("kernel", "cells"):
        return _migrate_kernel_expansions(predictor, load_array)
    _rename_keys(predictor, _PREDICTOR_RENAMES.get(kind, {}))
    return predictor | {"kind": _PREDICTOR_KINDS.get(kind, kind)}


def _migrate_kernel_expansions(old: Document, load_array: ArrayLoader) -> Document:
    """Convert one expansion (`kernel`), or one per region (`cells`), to a `KernelPredictor`."""
    expansions = old.get("expansions", [old])
    centers = [load_array(expansion["centres"]) for expansion in expansions]
    offsets = np.cumsum([0, *map(len, centers)])
    machines: dict[tuple, Document] = {}
    for region, expansion in enumerate(expansions):
        for group in expansion["machines"]:
            coefficients, weights = load_array(group["coefficients"]), load_array(group["weights"])
            n_centers, m, k = coefficients.shape
            # A group that does not vote has one machine.
            gain = 1.0 if group["votes"] else weights.item()
            if (key := (group["kernel"], group["sigma"], gain)) not in machines:
                machines[key] = {
                    "kernel": group["kernel"],
                    "sigma": group["sigma"],
                    "coefficients": np.zeros((m * k, offsets[-1]), np.float32),
                    "intercepts": np.zeros((len(expansions), k)),
                    "link": {"gain": gain},
                    "vote_weights": weights if group["votes"] else None,
                }
            columns = slice(offsets[region], offsets[region + 1])
            machines[key]["coefficients"][:, columns] += coefficients.reshape(n_centers, m * k).T
    if old.get("intercepts"):
        first = next(iter(machines.values()))
        first["intercepts"] += load_array(old["intercepts"])
        first["intercepts"] /= first["link"]["gain"]
    no_splits = dict.fromkeys(("directions", "thresholds", "children"), np.empty(0, np.int64))
    return {
        "kind": "kernel",
        # If `cells` has an embedding, those of its expansions are the identity.
        "space": _migrate_embedding(old.get("embedding") or expansions[0]["embedding"], load_array),
        "partition": old.get("partition", no_splits),
        "is_partition_embedded": bool(old.get("embedding")),
        "centers": np.concatenate(centers),
        "offsets": offsets,
        "machines": list(machines.values()),
    }


def _migrate_embedding(old: Document, load_array: ArrayLoader) -> Document:
    _rename_keys(old, {"ranks": _RANKS})
    origin = load_array(old["origin"])
    ones = np.ones(len(origin))
    metric = load_array(old["metric"]).T if old["metric"] else ones
    return {
        "features": np.arange(len(origin)),
        "limits": np.array([-np.inf * ones, np.inf * ones, origin]),
        "ranks": old["ranks"],
        "metric": np.ascontiguousarray(metric, np.float64),
        "manhattan": old["manhattan"],
    }


def _rename_keys(document: Document, renames: _Renames) -> None:
    """Paths and keys that `document` lacks, such as optional parts, are skipped."""
    for path, new_names in renames.items():
        nodes = [document]
        for key in filter(None, path.split(".")):
            if key == "*":
                nodes = [item for node in nodes for item in node]  # type: ignore[misc]
            else:
                nodes = [node[key] for node in nodes if key in node and node[key] is not None]
        for node in nodes:
            for old_name in [name for name in new_names if name in node]:
                node[new_names[old_name]] = node.pop(old_name)
