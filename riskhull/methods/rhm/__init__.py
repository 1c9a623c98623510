"""Kernel projection machines, selected by risk hull minimisation (chapter 4 and the appendix)."""

from riskhull.methods.rhm.estimator import RiskHullMachine

__all__ = ["RiskHullMachine"]
