"""From an event in the inbox to steps in a task's record."""
