"""The `threadwork` command. Each command imports what it needs, so that the others start quickly."""

import gc
import os
import sys

from cyclopts import App, Parameter

from bot.app.commands import first_run, running, upkeep

COMMANDS = {
    "task": ("task:app", "Start, follow and decide on tasks."),
    "agent": ("agent:app", "List, pause and resume agents."),
    "memory": ("agent:memory", "See and change what agents remember."),
    "saga": ("saga:app", "Group related tasks, and see their totals."),
    "schedule": ("triggers:schedule", "Start tasks at set times."),
    "watch": ("triggers:watch", "Start tasks from webhooks."),
    "rule": ("triggers:rule", "Start tasks from messages in a room."),
    "token": ("admin:token", "Manage personal tokens, for `--url`, the API and MCP."),
    "login": ("admin:login", "Print a one-time link that signs in to the console."),
    "keys": ("admin:keys", "Manage the workspace's own model keys."),
    "audit": ("admin:audit", "Show the audit log, newest first."),
}


def _version() -> str:
    from importlib.metadata import version

    return version("threadwork")


app = App(
    name="threadwork",
    help="AI agents in your team's chat.",
    version=_version,
    default_parameter=Parameter(negative=(), show_default=False),
)
app.command(first_run.demo, group="First steps", sort_key=0)
app.command(first_run.init, group="First steps", sort_key=1)
app.command(first_run.doctor, group="First steps", sort_key=2)
for command in (running.run, upkeep.backup, upkeep.restore, upkeep.after_restore):
    app.command(command)
app.command(upkeep.delete)
app.command(upkeep.storage)
for name, (path, summary) in COMMANDS.items():
    app.command(f"bot.surfaces.cli.{path}", name=name, help=summary)
app.command("bot.app.commands.slack:app", name="slack", help="Set up an agent's Slack app.")
app.command("bot.app.commands.gate:app", name="gate", help="See what a call would need before it runs.")
app.register_install_completion_command(help="Set up completion for your shell.")


def main() -> None:
    gc.set_threshold(200_000)  # Starting is mostly importing, which makes many objects and no garbage.
    try:
        app()
    except BrokenPipeError:  # Such as `| head`. Python would flush to the same pipe once more on exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(141)
    finally:
        gc.freeze()  # Spares a last sweep of every object.
