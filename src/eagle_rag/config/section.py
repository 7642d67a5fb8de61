"""The base of every group of settings."""

from pydantic import BaseModel, ConfigDict


class Section(BaseModel):
    """A misspelt key is an error. The description of each field is its line in the manual."""

    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True)
