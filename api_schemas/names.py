"""Schemas of model names, which are mutable aliases of model ids."""

from datetime import datetime

from pydantic import BaseModel, ConfigDict, Field

from api_schemas.base import Id, Page


class Move(BaseModel):
    """One assignment of a name to a model."""

    model_id: str = Field(description="The model. It may have been deleted since.")
    moved_at: datetime = Field(description="Assignment time.")
    job_id: str | None = Field(description="The job that assigned the name; null for a `PUT`.")


class Name(BaseModel):
    """An alias that is accepted wherever a model id is."""

    name: str = Field(description="The name.")
    model_id: str = Field(description="The current model.")
    updated_at: datetime = Field(description="Time of the last assignment.")
    history: list[Move] = Field(description="The last 100 assignments, newest first.")


class NamePage(Page):
    """A page of names."""

    items: list[Name] = Field(description="In alphabetical order.")


class NameRequest(BaseModel):
    """The model to assign to a name."""

    model_config = ConfigDict(extra="forbid")

    model_id: Id = Field(description="A model id, or another name, which is resolved now.")
