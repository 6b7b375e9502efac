"""The rows of the console's own chat."""
