"""Lists, stores and removes the workspace's own model keys for an admin."""

from dataclasses import dataclass

from bot.core import keys
from bot.core.refusals import Invalid, suggestion
from bot.operations.caller import Caller, Done
from bot.operations.operation import operation
from storage import notes


@dataclass(frozen=True, slots=True)
class Key:
    """One that was stored under another master key is not in use."""

    model: str
    ending: str
    in_use: bool


@operation("GET", "/api/keys")
async def list_keys(caller: Caller) -> list[Key]:
    """List the stored keys by their last four characters. For admins."""
    caller.must_be_admin("see keys")
    async with caller.workspace.store.reading() as tx:
        stored, loaded = await keys.stored(tx), caller.workspace.loaded
    return [Key(model, sealed[-4:], bool(keys.unsealed(loaded, sealed))) for model, sealed in stored.items()]


@operation("PUT", "/api/keys/{model}")
async def set_key(caller: Caller, model: str, key: str) -> Done:
    """Store the workspace's own key for a name under `[models]`. For admins."""
    caller.must_be_admin("set keys")
    if model not in (models := caller.workspace.config.models):
        raise Invalid(f"There is no [models.{model}]; {suggestion(model, models)}")
    if len(key := key.strip()) < 12 or not (key.isascii() and key.isprintable()) or " " in key:
        raise Invalid("That does not look like an API key. Paste the key alone.")
    async with caller.transaction() as tx:
        await notes.write(tx, "keys", {model: keys.sealed(caller.workspace.loaded, key)})
        await caller.audit(tx, "set key", model=model, ending=key[-4:])
        return await caller.done(tx, f"Stored the key for {model}.")


@operation("DELETE", "/api/keys/{model}")
async def remove_key(caller: Caller, model: str) -> Done:
    """Remove a stored key, so that the one in the config is used again. For admins."""
    caller.must_be_admin("remove keys")
    async with caller.transaction() as tx:
        if model not in await keys.stored(tx):
            raise Invalid(f"No key is stored for {model}.")
        await notes.remove(tx, "keys", model)
        await caller.audit(tx, "remove key", model=model)
        return await caller.done(tx, f"Removed the key for {model}.")
