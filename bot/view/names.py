"""The names of rooms and people, for showing in place of their ids."""

from dataclasses import dataclass

from adapters.console import rooms
from bot.workspace import Workspace
from storage.chat import Person
from storage.database import Transaction


@dataclass(frozen=True, slots=True)
class Names:
    workspace: Workspace
    console_rooms: dict[str, str]
    console_people: dict[str, Person]

    @classmethod
    async def read(cls, tx: Transaction, workspace: Workspace) -> "Names":
        return cls(workspace, await rooms.names(tx), await rooms.people(tx))

    def room(self, platform: str, id: str) -> str:
        """Another platform's room has a name here once a setting has called it by one."""
        if platform == "console":
            return f"#{self.console_rooms[id]}" if id in self.console_rooms else "a DM in the console"
        prefix = f"room {platform}:"
        known = (
            key.removeprefix(prefix)
            for key, it in self.workspace.ids.items()
            if it == id and key.startswith(prefix)
        )
        return f"{next((name for name in known if name != id), 'a room')} in {platform.capitalize()}"

    def entry(self, entry: str) -> str:
        """The room that a setting such as "slack:#ops" stands for."""
        id = self.workspace.ids.get(f"room {entry}")
        return self.room(entry.partition(":")[0], id) if id else entry

    def person(self, account: str) -> str:
        platform, _, id = account.partition(":")
        identity = self.workspace.roles.identity(Person(platform, id, "")) if id else account
        return (self.console_people.get(identity) or rooms.stranger(identity)).name
