"""The headers of a response that a model has produced."""

MODEL_HEADER = "Riskhull-Model"


def make_download_headers(file_name: str, model_id: str) -> dict[str, str]:
    """`file_name` must need no escaping."""
    return {"Content-Disposition": f'attachment; filename="{file_name}"', MODEL_HEADER: model_id}
