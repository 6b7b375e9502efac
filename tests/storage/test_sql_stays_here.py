"""SQL lives in storage/, whether a whole statement or a condition that is handed to a query."""

import ast
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
SQL = re.compile(
    r"\b(SELECT \S|INSERT INTO|UPDATE \S* ?SET|DELETE FROM|WHERE \S|ORDER BY|PRAGMA|VACUUM|IS (NOT )?NULL)"
    r"|\w (=|<>|<=?|>=?) :\w|\w IN \("
)


def lines_with_sql(source):
    """The lines on which a string holds SQL, a query is run, or `select` is given a condition."""
    nodes = list(ast.walk(ast.parse(source)))
    docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
    for node in nodes:
        match node:
            case ast.Constant(value=str(text)) if node not in docstrings and SQL.search(text):
                yield node.lineno
            case ast.Attribute(attr="run" | "run_each") if ast.unparse(node.value).split(".")[-1] == "tx":
                yield node.lineno
            case ast.Call(func=ast.Attribute(attr="select"), args=[ast.Name(id="tx"), _, *_]):
                yield node.lineno


def test_no_other_package_holds_sql():
    files = (file for top in ("adapters", "bot", "gate", "skills") for file in (ROOT / top).rglob("*.py"))
    found = {
        f"{file.relative_to(ROOT)}:{line}" for file in files for line in lines_with_sql(file.read_text())
    }
    assert not found, "Move these queries into storage/."


@pytest.mark.parametrize(
    "source",
    [
        'sql = f"SELECT {columns} FROM tasks WHERE id = 1"',
        "journal.tx.run(sql)",
        "tasks.select(tx, condition)",
    ],
)
def test_each_way_of_writing_sql_is_noticed(source):
    assert set(lines_with_sql(source)) == {1}
