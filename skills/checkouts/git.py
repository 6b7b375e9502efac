"""Running git on folders that only the bot can write, with none of the machine's own git settings."""

import os
import subprocess
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryFile
from threading import Timer

from skills.tool import ToolError

LONGEST_SECONDS = 300
LARGEST_OUTPUT = 200_000_000


class GitFailed(ToolError):
    pass


@dataclass(frozen=True, slots=True)
class Git:
    folder: Path
    variables: Mapping[str, str] = field(default_factory=dict)
    settings: Mapping[str, str] = field(default_factory=dict)
    """They go by the environment, where other users cannot read a token as they could in an argument."""

    def using(self, **variables: str | Path) -> "Git":
        return replace(self, variables={**self.variables, **{k: str(v) for k, v in variables.items()}})

    def configured(self, settings: Mapping[str, str]) -> "Git":
        return replace(self, settings={**self.settings, **settings})

    @property
    def environment(self) -> dict[str, str]:
        variables = {
            "PATH": os.environ.get("PATH", os.defpath),
            "LC_ALL": "C",
            "GIT_CONFIG_NOSYSTEM": "1",
            "GIT_ATTR_NOSYSTEM": "1",
            "GIT_TERMINAL_PROMPT": "0",
            "GIT_CEILING_DIRECTORIES": str(self.folder.parent),
            "GIT_CONFIG_COUNT": str(len(self.settings)),
        }
        for number, (key, value) in enumerate(self.settings.items()):
            variables |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
        return variables | dict(self.variables)

    def run(self, *words: str, stdin: bytes = b"", fine: Iterable[int] = (0,)) -> bytes:
        """What a command that needs no network prints. `fine` lists its good exit statuses. It blocks."""
        with TemporaryFile() as given, TemporaryFile() as errors:
            given.write(stdin)
            given.seek(0)
            try:
                process = subprocess.Popen(
                    ["git", *words],
                    stdin=given,
                    stdout=subprocess.PIPE,
                    stderr=errors,
                    cwd=self.folder,
                    env=self.environment,
                )
            except FileNotFoundError as error:
                if error.filename == "git":
                    raise ToolError("git is not installed where the bot runs. Tell an admin.") from None
                raise GitFailed("The bot's copy of the repository is gone. Call checkout again.") from None
            output = _output_of(process)
            if process.returncode not in fine:
                errors.seek(0)
                said = errors.read(1000).decode(errors="replace").strip()
                raise GitFailed(f"git {words[0]} failed: {said or 'it took too long or printed too much'}")
        return output

    def text(self, *words: str, stdin: bytes = b"", fine: Iterable[int] = (0,)) -> str:
        return self.run(*words, stdin=stdin, fine=fine).decode(errors="replace").strip()

    def names(self, *words: str, given: Iterable[str] = (), fine: Iterable[int] = (0,)) -> list[str]:
        """For a command that reads and prints names with a NUL after each."""
        stdin = b"".join(os.fsencode(name) + b"\0" for name in given)
        return os.fsdecode(self.run(*words, stdin=stdin, fine=fine)).split("\0")[:-1]


def _output_of(process: "subprocess.Popen[bytes]") -> bytes:
    timer = Timer(LONGEST_SECONDS, process.kill)
    timer.start()
    try:
        with process:
            assert process.stdout
            if len(output := process.stdout.read(LARGEST_OUTPUT + 1)) > LARGEST_OUTPUT:
                process.kill()
    finally:
        timer.cancel()
    return output
