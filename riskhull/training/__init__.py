"""The input and the output of a method: training data, tasks and the selection."""
