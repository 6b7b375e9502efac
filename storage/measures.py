"""The counts and sums that `/metrics` reports."""

from dataclasses import dataclass

from storage.database import Row, Store


@dataclass(frozen=True, slots=True)
class Measure:
    name: str
    help: str
    labels: tuple[str, ...]
    value: str
    table: str
    condition: str = "1 = 1"

    async def read(self, store: Store) -> list[Row]:
        """One row for each set of labels, with the value last."""
        labels = ", ".join(self.labels)
        async with store.reading() as tx:
            return await tx.run(f"""SELECT {labels}, {self.value} FROM {self.table}
                                    WHERE workspace = :workspace AND {self.condition} GROUP BY {labels}""")


MEASURES = (
    Measure("tasks", "Stored tasks.", ("agent", "state"), "count(*)", "tasks"),
    Measure(
        "longest_wait_seconds", "Since the last step of the task that has waited longest for a person.",
        ("state",), "(:now - min(updated_at)) / 1000.0",
        "tasks", "state IN ('approval', 'question', 'unconfirmed')",
    ),
    Measure("inbox_events", "Events not yet read.", ("account",), "count(*)", "inbox", "payload IS NOT NULL"),
    Measure(
        "outbox_posts", "Posts and edits not yet sent.", ("account",), "count(*)",
        "outbox", "pending <> 0 AND pending = 1",
    ),
    Measure("model_tokens_total", "Tokens read and written by models.", ("agent",), "sum(tokens)", "spend"),
    Measure("model_dollars_total", "Spent on priced models.", ("agent",), "sum(cost) / 1e6", "spend"),
)  # fmt: skip
