"""Publishes a release, which for this sample is a file: `release.py VERSION CHANGE...`."""

import sys
from pathlib import Path

if __name__ == "__main__":
    version, *changes = sys.argv[1:]
    notes = "\n".join(f"- {change}" for change in changes)
    file = Path(__file__).with_name("releases") / f"{version}.md"
    file.parent.mkdir(exist_ok=True)
    if file.exists():
        sys.exit(f"Tally {version} is already published.")
    file.write_text(f"# Tally {version}\n\n{notes}\n")
    print(f"Published Tally {version} as releases/{file.name}.")
