"""Work that nobody asks for just now: schedules, watches and channel rules."""
