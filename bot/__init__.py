"""Intake rules, the run loop, models, views and the wiring between them."""
