"""The topics on which one part of the bot tells another, in any process, that there may be work.

`Transaction.signal` sends a key on a topic, and `Store.listen` receives it.
"""


class Topic(str):
    def of(self, name: str) -> "Topic":
        """The part of this topic that belongs to one account, or to one question."""
        return Topic(f"{self} {name}")


INBOX = Topic("inbox")
"""Of an account: a room has new events. The key is the room."""
OUTBOX = Topic("outbox")
"""Of an account: a lane has something to send. The key is the lane."""
TASK_DUE = Topic("tasks")
"""A task should be advanced. The key is its id."""
TASK_STEERED = Topic("steered")
"""Someone has given a task new input. The key is its id."""
TASK_CHANGED = Topic("changed")
"""What a page shows of a task is out of date. The key is its id."""
ALARM = Topic("alarm")
"""A task has gone to sleep. The key is when it wakes, in milliseconds."""
LEASES = Topic("leases")
"""An outside agent has work or news. The key is a task's id, or `@` and the agent's name."""
QUESTION = Topic("errand")
"""Of an account: a worker has a question for its gateway. The key is the question's id."""
ANSWER = Topic("answered")
"""Of a question: the gateway has answered it."""
CONSOLE_ROOM = Topic("console")
"""Something in a console room has changed. The key is the room's id."""
TRIGGERS = Topic("triggers")
"""The time at which a trigger next runs has changed."""
IDS = Topic("ids")
"""The platform id of a configured person or room has been learnt."""
STEPS_REWRITTEN = Topic("deleted")
"""Stored steps have gone or changed, so no process may go on from its copy of them."""
