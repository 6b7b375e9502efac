"""Chat platforms: events in, a neutral view out."""

PLATFORMS = ("slack", "matrix", "mattermost")
"""The packages here that have a `platform.PLATFORM`. Every other list of platforms derives from this one."""
