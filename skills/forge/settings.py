"""The `[forges.NAME]` table."""

import re
from fnmatch import fnmatchcase
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, PositiveFloat, SecretStr, field_validator, model_validator

from skills.checkouts.settings import Setup
from storage.settings import Address, Restricted, Secret

GITHUB = "https://github.com"


def check_repos(repos: list[str]) -> list[str]:
    if not repos or not all(re.fullmatch(r"\*|[^/\s:]+/[^/\s:]+", repo) for repo in repos):
        raise ValueError('list repositories by owner and name, such as ["acme/api", "acme/web-*"]')
    return repos


def _fits(repo: str, pattern: str) -> bool:
    return fnmatchcase(repo.lower(), pattern.lower())


class Settings(Restricted):
    kind: Literal["github", "gitea", "forgejo"]
    """Which software the forge runs."""
    url: Address = GITHUB
    """The forge's address as a browser shows it. Only github.com can do without."""
    token: Secret
    """An access token, best of an account made for the bot."""
    repos: Annotated[list[str], AfterValidator(check_repos)]
    """The only repositories that agents may use, as `"acme/api"` or `"acme/*"`."""
    documents: str = ""
    """The folder that documents may be published to, as `"OWNER/REPO/FOLDER"`. Unset, none can be."""
    webhook_secret: Secret | None = None
    """The secret that the forge signs its webhooks with."""
    checkout_megabytes: PositiveFloat = 500
    """The largest repository that may be checked out, by the size that the forge gives."""
    setup: dict[str, Setup] = {}
    """By repository, as in `repos`. The first that fits is used."""

    @property
    def web_url(self) -> str:
        site, has_api_path = re.subn(r"/api/v[13]$", "", self.api_url)
        return site if has_api_path else site.replace("//api.", "//")

    @property
    def api_url(self) -> str:
        if self.kind != "github":
            return f"{self.url.removesuffix('/api/v1')}/api/v1"
        host = urlsplit(self.url).netloc.removeprefix("www.").removeprefix("api.")
        if host == "github.com" or host.endswith(".ghe.com"):
            return f"https://api.{host}"
        return f"{self.url.removesuffix('/api/v3')}/api/v3"

    @property
    def documents_place(self) -> tuple[str, str]:
        """The repository and the folder in it."""
        parts = self.documents.split("/")
        return "/".join(parts[:2]), "/".join(parts[2:])

    def allows(self, repo: str) -> bool:
        return any(_fits(repo, pattern) for pattern in self.repos)

    def setup_for(self, repo: str) -> Setup | None:
        return next((setup for pattern, setup in self.setup.items() if _fits(repo, pattern)), None)

    @field_validator("token")
    @classmethod
    def _one_word(cls, token: SecretStr) -> SecretStr:
        if not re.fullmatch("[!-~]+", token.get_secret_value()):
            raise ValueError("write the access token alone, with no spaces or quotes")
        return token

    @field_validator("documents")
    @classmethod
    def _folder(cls, documents: str) -> str:
        parts = documents.strip("/").split("/")
        if documents and (len(parts) < 3 or {"", ".", ".."} & set(parts)):
            raise ValueError('write the owner, repository and folder, such as "acme/handbook/decisions"')
        return "/".join(parts)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.kind != "github" and self.url == GITHUB:
            raise ValueError('add the address of your server, such as url = "https://git.example.org"')
        if self.documents and not self.allows(repo := self.documents_place[0]):
            raise ValueError(f"documents are published to {repo}; add it to repos")
        for name in self.setup:
            if not any(_fits(name, pattern) or _fits(pattern, name) for pattern in self.repos):
                raise ValueError(f'setup names {name}, which is not in repos; write it as setup."OWNER/REPO"')
        return self
