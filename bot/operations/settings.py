"""Changes a person's own settings."""

from collections.abc import Mapping

from bot.core.personal_settings import Name, checked
from bot.operations.caller import Caller, Done
from storage import notes


async def change_settings(caller: Caller, values: Mapping[Name, str]) -> Done:
    owner, new = f"settings {caller.identity}", {name: checked(name, value) for name, value in values.items()}
    async with caller.transaction() as tx:
        for name, value in new.items():
            if value:
                await notes.write(tx, owner, {name: tx.store.secrets.hide(value)})
            else:
                await notes.remove(tx, owner, name)
        said = (f"{name.capitalize()}: {value or 'not set'}." for name, value in new.items())
        return await caller.done(tx, " ".join(["Changed.", *said]))
