"""Measurements of the real process. None of them is a test."""
