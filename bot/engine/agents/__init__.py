"""What an agent works with: its prompt, models, tools and skills."""
