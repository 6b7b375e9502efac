"""Runs one job: `python -m skills.reading.child JOB OPTIONS < content > json`."""

import importlib
import json
import sys

from skills.reading.child import Refused


def main(job: str, options: str) -> None:
    convert = importlib.import_module(f"skills.reading.child.{job}").convert
    out, sys.stdout = sys.stdout, sys.stderr  # What a library prints must not spoil the answer.
    try:
        json.dump(convert(sys.stdin.buffer.read(), **json.loads(options)), out)
    except Exception as error:
        out.write(str(Refused.because_of(error))[:500])
        sys.exit(1)


main(*sys.argv[1:])
