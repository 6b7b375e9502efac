"""Chat platforms: events in, a neutral view out."""
