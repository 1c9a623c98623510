"""Runs an exported model in onnxruntime, and compares it with `Model.predict`."""

import numpy as np
import onnxruntime

from riskhull.tables.sources import as_table


def open_session(content):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(content, options)


def build_feeds(session, model, X):
    """Raw values: strings, or numbers and seconds with NaN for a missing value."""
    table, feeds = as_table(X), {}
    for node in session.get_inputs():
        column = table.column(node.name)
        if node.type == "tensor(string)":
            text = column.to_text()
            values = np.array([*text.categories, ""], dtype=object)[text.values]
        else:
            values = model.encoder.input_schema[node.name].format.parse(column).values
        feeds[node.name] = values.reshape(-1, 1)
    return feeds


def measure_disagreement(session, model, X):
    """The largest difference as a fraction of the output's range, and the count of other labels."""
    expected = model.predict(X)
    outputs = session.run(None, build_feeds(session, model, X))
    if not model.classes:
        errors = np.abs(outputs[0] - expected.predictions)
        return errors.max() / (np.ptp(expected.predictions) or 1), 0
    errors = np.abs(outputs[1] - expected.probabilities)
    mismatch_count = np.count_nonzero(outputs[0] != np.array(expected.predictions, dtype=object))
    return errors.max() / (np.ptp(expected.probabilities) or 1), mismatch_count
