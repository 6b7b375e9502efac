"""Tool classes, who may decide, and what a decision does."""
