"""When a schedule runs. Pure, and in milliseconds."""

from datetime import datetime
from itertools import islice
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

from cronsim import CronSim, CronSimError

from bot.core.refusals import Invalid, suggestion


def checked(cron: str, now: datetime) -> str:
    fix = 'write minute, hour, day, month and weekday, as "0 9 * * 1-5"'
    try:
        if len(cron.split()) != 5:
            raise CronSimError("it needs five fields")
        next(CronSim(cron, now))
    except CronSimError as error:
        raise ValueError(f'"{cron}" is not a cron line ({str(error).lower()}); {fix}') from None
    except StopIteration:
        raise ValueError(f'"{cron}" never comes round; {fix}') from None
    return " ".join(cron.split())


def following(when: str | datetime, zone: str, after: int, count: int = 3) -> list[int]:
    """The next runs. A time that a clock change skips comes as the gap ends. A repeated one comes once."""
    local = ZoneInfo(zone)
    start = datetime.fromtimestamp(after // 1000, local)
    moments = CronSim(when, start) if isinstance(when, str) else [when.replace(tzinfo=when.tzinfo or local)]
    # From inside a repeated hour, cronsim offers the first pass again.
    instants = (int(moment.timestamp() * 1000) for moment in moments)
    return list(islice((at for at in instants if at > after), count))


def written(at: int, zone: str) -> str:
    moment = datetime.fromtimestamp(at / 1000, ZoneInfo(zone))
    return f"{moment:%a} {moment.day} {moment:%b %Y %H:%M}"


def with_zone(at: int, zone: str) -> str:
    return f"{written(at, zone)} ({zone})"


def explained(when: str | datetime, zone: str) -> str:
    if isinstance(when, str):
        return f"{CronSim(when, datetime.min).explain()} ({zone})"
    return f"Once, on {written(following(when, zone, 0)[0], zone)} ({zone})"


def is_time_zone(name: str) -> bool:
    try:
        return bool(ZoneInfo(name))
    except (ZoneInfoNotFoundError, ValueError, OSError):
        return False


def time_zone(name: str) -> str:
    if is_time_zone(name):
        return name
    known = available_timezones()
    cities = [zone for zone in known if zone.lower().endswith(name.lower().replace(" ", "_"))]
    fix = f"did you mean {min(cities)}?" if cities else suggestion(name, known).partition("choose")[0]
    raise Invalid(f"There is no time zone {name}; {fix or 'write one such as Europe/Berlin.'}")
