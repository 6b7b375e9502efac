"""The requests that come ready-made."""

from typing import Literal, NamedTuple

PresetName = Literal["weekly-digest", "issue-risks", "forgotten-reviews"]
On = Literal["ci", "push", "assigned", "mention", "webhook"]


class Preset(NamedTuple):
    title: str
    cron: str
    prompt: str


SCHEDULES: dict[PresetName, Preset] = {
    "weekly-digest": Preset(
        "Weekly digest",
        "0 9 * * 1",
        "Write a digest of the last seven days: what was merged, released and decided, what was opened and"
        " closed, and what is stuck. Group it by theme, link each item, and keep it to one screen.",
    ),
    "issue-risks": Preset(
        "Risks in open issues",
        "0 9 * * 3",
        "Read the open issues and list the real risks, worst first: security, data loss, deadlines, and"
        " urgent work that nobody owns. Give each a link, the evidence and a next step. Change nothing.",
    ),
    "forgotten-reviews": Preset(
        "Forgotten pull requests and reviews",
        "0 9 * * 1-5",
        "List the open pull requests where nothing has happened for three days or more, drafts aside. For"
        " each, give a link, how long it has waited, and who has to do what next. Change nothing.",
    ),
}

WATCHES: dict[On, Preset] = {
    "ci": Preset(
        "Diagnose failed CI",
        "",
        "CI failed. Read its log and the change that it ran on. Say what broke and why, quote the lines that"
        " show it, and suggest a fix.",
    ),
    "push": Preset(
        "Draft docs after a push",
        "",
        "Read the pushed change and find the docs that it made wrong or incomplete. Write the corrections as"
        " a unified diff and attach that file. Commit nothing.",
    ),
    "assigned": Preset(
        "Take assigned issues",
        "",
        "An issue was assigned to you. Read it and the code that it concerns, take it as far as your tools"
        " allow, and report what you did and what is left.",
    ),
    "mention": Preset(
        "Answer mentions on the forge",
        "",
        "A collaborator mentioned you on an issue or pull request. Read the discussion and the code that it"
        " concerns, and answer there with a comment.",
    ),
}
