"""The schema, as a list of files that only ever grows.

Times are milliseconds and costs are millionths of a dollar. NAME.DIALECT.sql is for that database alone.
"""

from pathlib import Path


def scripts(dialect: str) -> dict[str, Path]:
    files = sorted(Path(__file__).parent.glob("*.sql"))
    return {
        file.name.partition(".")[0]: file for file in files if file.suffixes[:-1] in ([], [f".{dialect}"])
    }
