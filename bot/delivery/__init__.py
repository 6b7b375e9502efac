"""From a task's record to what its chat shows."""
