from bot.config.schema import Config


def loose_ends(config: Config) -> list[tuple[str, str]]:
    return []


def rooms_named(config: Config, handle: str) -> list[tuple[str, str]]:
    return []
