"""What runs tasks: the loop, agents, models and delegation."""
