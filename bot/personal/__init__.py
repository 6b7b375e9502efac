"""What people have an agent keep: memory, and their own settings."""
