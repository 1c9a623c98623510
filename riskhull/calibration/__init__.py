"""From ensemble scores to predictions: probabilities, decisions, conformal sets and intervals."""
