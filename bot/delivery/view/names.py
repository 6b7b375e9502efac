"""The names of rooms, for showing in place of their ids."""

from contextlib import suppress

from adapters.errors import PlatformError
from bot.core.connections import Connections
from gate.roles import Roles
from storage.tasks import account_name


class RoomNames:
    """Finds the names of rooms. It lives for one request, and asks about each room once."""

    def __init__(self, connections: Connections, roles: Roles) -> None:
        self._connections, self._roles = connections, roles
        self._known: dict[tuple[str, str], str] = {}

    async def of(self, platform: str, agent: str, room: str) -> str:
        """A room's name, such as "#ops in Slack". Empty if it has none, or its platform cannot be asked."""
        if (platform, room) not in self._known:
            self._known[platform, room] = ""
            with suppress(PlatformError):
                directory = self._connections.get(account_name(platform, agent))
                if name := await directory.room_name(room) if directory else "":
                    where = "" if platform == "console" else f" in {platform.capitalize()}"
                    self._known[platform, room] = f"#{name}{where}"
        return self._known[platform, room]

    async def of_entry(self, agent: str, entry: str) -> str:
        """The name of the room in a setting such as "slack:C123", or failing that the setting itself."""
        room = self._roles.rooms.get(entry)
        return (room and await self.of(entry.partition(":")[0], agent, room)) or entry
