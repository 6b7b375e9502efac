"""Agents that work together: child tasks, plans, handoffs and sagas."""
