"""How tasks come to be, and how they bear on each other and on their room."""
