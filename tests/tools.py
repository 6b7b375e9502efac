"""Calling one tool with no bot around it, the way the run loop does."""

from dataclasses import replace

from skills.tool import Context, Result, ToolError
from storage import steps as s
from storage.chat import Person
from storage.parts import Call
from storage.record import Record
from storage.tasks import Task

ANN = Person("slack", "U1", "Ann")


class OneRoom:
    async def link(self):
        return "https://chat.example.org/thread/1"

    async def follow(self, pull):
        """No bot is here to hear of it."""


class Bench:
    """A task in which tools are called one after another."""

    store = None

    def __init__(self, folder, tools, **limits):
        self.limits = limits
        self.folder, self.tools = folder, {tool.name: tool for tool in tools}
        self.task = Task("task1", "helper", "mention", ANN, "slack", "C1", "1.0", "A task")
        self.record = Record([s.RunStarted()])

    def add(self, step):
        self.record.apply(replace(step, seq=len(self.record.steps)))

    def said(self, text, author=ANN, role="request"):
        self.add(s.Said("C1", f"m{len(self.record.steps)}", author, text, role))

    def plan(self, name, /, **arguments):
        """The model calls a tool. Returns the context for `asks`, `preview`, `run` and `check`."""
        assert not self.tools[name].complaint(arguments), self.tools[name].complaint(arguments)
        call = Call(f"call{len(self.record.steps)}", name, arguments)
        self.add(s.Replied((call,), "tools"))
        sent = self.folder.parent / "sent"
        return Context(
            self.folder, sent, OneRoom(), self.store, self.task, self.record, call.id, **self.limits
        )

    async def asks(self, name, /, **arguments):
        tool = self.tools[name]
        context = self.plan(name, **arguments)
        return tool.effect == "irreversible" or bool(tool.asks and await tool.asks(context, arguments))

    async def call(self, name, /, **arguments):
        """Run it, approved if need be, and return its text."""
        tool, context = self.tools[name], self.plan(name, **arguments)
        gated = tool.effect == "irreversible" or (tool.asks and await tool.asks(context, arguments))
        preview = await tool.preview(context, arguments) if gated and tool.preview else None
        return await self.run(context, preview)

    async def run(self, context, preview):
        call = self.record.uses[context.call].call
        tool = self.tools[call.tool]
        self.add(s.Started(context.call, tool.effect, preview))
        try:
            result = await tool.run(context, call.arguments)
        except ToolError as error:
            self.add(s.Finished(context.call, "failed", str(error)))
            raise
        result = Result(result) if isinstance(result, str) else result
        self.add(s.Finished(context.call, "succeeded", result.text, links=result.links, media=result.media))
        return result.text
