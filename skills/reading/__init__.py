"""Turning files into what a model or a person can take in: text and pictures."""
