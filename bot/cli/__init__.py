"""The `threadwork` command. Each command imports what it needs, so that the others start quickly."""

from importlib.metadata import version

from cyclopts import App

from bot.cli import first_run, running, upkeep

app = App(name="threadwork", help="AI agents in your team's chat.", version=lambda: version("threadwork"))
for part in (running, first_run, upkeep):
    part.register(app)


def main() -> None:
    app()
