"""The solvers of the Besov-penalised hinge loss."""
