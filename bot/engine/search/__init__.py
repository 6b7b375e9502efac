"""Searching what a team has said and written, and keeping the indexes for it true."""
