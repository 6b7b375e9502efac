"""Finding the processes that a test started, by a word that only they have in their command."""

import uuid

import psutil


def unique_seconds():
    """An argument for `sleep` that no other process has."""
    return f"100.{uuid.uuid4().int % 10**12}"


def running(word):
    found = psutil.process_iter(["cmdline"])
    return [process for process in found if str(word) in (process.info["cmdline"] or ())]
