"""A stand-in Mattermost and a scripted model, with a stopwatch on what reaches each."""

import asyncio
import itertools
import re
import time
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace

from tests.platforms import mattermost
from tests.stand_ins.mattermost.routes import route
from tests.stand_ins.model import call, says, serve_model

_ORDER = re.compile(r"job(\d+)x")


@route("POST", "/users/{user}/typing")
async def typing(server, me, request, user):
    """The peers show that they are typing."""
    return {"status": "OK"}


@dataclass
class Job:
    number: int
    reads: int
    delay: float
    sent: float = 0
    asked: list = field(default_factory=list)
    """When each request reached the model."""
    replied: list = field(default_factory=list)
    size: int = 0
    answers: set = field(default_factory=set)
    answered: asyncio.Future = field(default_factory=asyncio.Future)

    @property
    def to_model(self):
        return self.asked[0] - self.sent

    @property
    def to_answer(self):
        return self.answered.result() - self.sent

    @property
    def per_step(self):
        return sum(self.steps) / self.reads

    @property
    def steps(self):
        """From each tool call leaving the model to its result coming back."""
        return [back - out for out, back in zip(self.replied, self.asked[1:], strict=False)]


class Stage:
    def __init__(self, chat, model):
        self.chat, self.model, self.jobs, self._numbers = chat, model, {}, itertools.count(1)
        self.people = [f"person{number}" for number in range(20)]
        chat.ids |= {name: chat.site.add_user(name) for name in self.people}
        self.read_call = lambda number: call("read_file", path=f"notes{number}.txt")
        self.before_reads = lambda: None
        self.rooms = []
        model.answer = self._reply
        chat.on_write.append(self._wrote)

    async def open_rooms(self, count):
        self.rooms = [await self.chat.room(*self.people) for _ in range(count)]

    async def ask(self, *, room=None, person=0, reads=0, delay=0):
        job = Job(next(self._numbers), reads, delay)
        self.jobs[job.number] = job
        job.sent = time.perf_counter()
        await self.chat.say(self.people[person], room or self.rooms[0], f"@helper hello job{job.number}x")
        return job

    async def run(self, **options):
        job = await self.ask(**options)
        await asyncio.wait_for(asyncio.shield(job.answered), 60)
        return job

    def _reply(self, request):
        arrived = request.arrived
        self.model.requests.clear()
        numbers = _ORDER.findall(" ".join(turn["text"] for turn in request.turns if turn["role"] == "user"))
        if not numbers or not request.tools:  # A peer is giving its session a title.
            return says("A title")
        job = self.jobs[int(numbers[-1])]
        if len(job.asked) > job.reads:  # A peer is looking back on a job that is over.
            return says("Nothing to save.")
        job.asked.append(arrived)
        job.size = job.size or request.size
        if len(job.asked) == 1 and job.reads:
            self.before_reads()
        elif job.reads:
            assert "of the notes" in request.results[0], request.results
        job.replied.append(time.perf_counter())
        if len(job.asked) <= job.reads:
            return says(
                replace(self.read_call(len(job.asked) % 10 + 1), id=f"call_{job.number}_{len(job.asked)}")
            )
        return says(f"Answer{job.number}y.", delay=job.delay)

    def _wrote(self, action, post):
        for number in re.findall(r"Answer(\d+)y", post["message"]) if action in ("post", "edit") else ():
            job = self.jobs[int(number)]
            job.answers.add(post["id"])
            if not job.answered.done():
                job.answered.set_result(time.perf_counter())


@asynccontextmanager
async def open_stage():
    async with mattermost.open_chat() as chat, serve_model() as model:
        yield Stage(chat, model)
