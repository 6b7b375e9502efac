"""Backing up, restoring and deleting."""
