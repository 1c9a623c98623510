"""The registered methods. The service derives its schemas and routes from them."""

from riskhull.methods.aggregation import SVMAggregation
from riskhull.methods.auto import Auto
from riskhull.methods.besov import BesovClassifier
from riskhull.methods.dyadic import DyadicClassifier
from riskhull.methods.rhm import RiskHullMachine
from riskhull.methods.robust_ridge import RobustRidge
from riskhull.pipeline.estimator import Estimator

METHODS: dict[str, type[Estimator]] = {
    method.name: method
    for method in (
        Auto,
        SVMAggregation,
        BesovClassifier,
        DyadicClassifier,
        RiskHullMachine,
        RobustRidge,
    )
}
DEFAULT_METHOD = Auto.name

Estimator.registry.update(METHODS)
