"""Model selection with risk diagnostics, as scikit-learn estimators.

    X, y = riskhull.read_table("churn.csv").split_target("churned")
    riskhull.Auto().fit(X, y).model_.save("churn.model")
    riskhull.load("churn.model").predict(X)

Names are imported lazily, so a program that only predicts does not load the training code.
"""

import lazy_loader as _lazy_loader

# The public names are listed in __init__.pyi, which type checkers read too.
__getattr__, __dir__, __all__ = _lazy_loader.attach_stub(__name__, __file__)
