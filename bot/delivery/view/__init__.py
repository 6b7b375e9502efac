"""From a task's record to what people see. Every surface draws from here."""
