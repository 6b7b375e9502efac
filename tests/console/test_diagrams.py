import pytest

from skills.reading.diagrams import drawn


@pytest.mark.parametrize(
    ("source", "label"),
    [
        ("sequenceDiagram\n Ann->>Bob: hello", "hello"),
        ("erDiagram\n USER ||--o{ ORDER", "ORDER"),
        ("erDiagram\n USER --> ORDER : places (many), often", "often"),
        ("erDiagram\n USER {\n  id: int PK FK\n  string email UNIQUE NOT NULL,\n }", "email"),
        ("flowchart TD\n A[Build (linux)] -> B{Green (all)?}\n B -->|yes (mostly)| end", "mostly"),
    ],
)
async def test_a_diagram_is_drawn_in_spite_of_common_slips(source, label):
    assert label in (await drawn(source)).decode()


@pytest.mark.parametrize("source", ["", "not a diagram", "graph TD\n" + "a-->b\n" * 10_000], ids=len)
async def test_what_cannot_be_drawn_is_given_up(source):
    assert await drawn(source) is None
