"""The `[knowledge.NAME]` table."""

from typing import Self

from pydantic import model_validator

from storage.settings import Restricted


class Knowledge(Restricted):
    description: str = ""
    """What these documents are about. The model is told."""
    path: str = ""
    """A folder, relative to the config file. With `repo`, a folder in that repository, or all of it."""
    forge: str = ""
    """A name under `[forges]`, if there are several."""
    repo: str = ""
    """A repository that the forge's `repos` allow, as `"acme/handbook"`."""
    ref: str = ""
    """Its branch or tag, if not the default branch."""

    @model_validator(mode="after")
    def _has_a_place(self) -> Self:
        if not self.repo and (self.forge or self.ref or not self.path):
            raise ValueError('give a folder as path = "handbook", or a repository as repo = "acme/handbook"')
        return self
