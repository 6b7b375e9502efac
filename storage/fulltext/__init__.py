"""Full-text search: what is indexed, how a text becomes terms, and how matches are ranked."""
