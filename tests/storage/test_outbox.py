from storage import migrations, outbox

SCRIPTS = migrations.scripts
TASK = "0123456789abcdef"
RELEASED_KEYS = {
    f"{TASK}.root": ("root", None),
    f"{TASK}.state": ("mark", None),
    f"{TASK}.1r": ("reply", None),
    f"{TASK}.1-18fr": ("reply", None),
    f"{TASK}.1r.dm": ("post", None),
    f"{TASK}.4s": ("relay", None),
    f"{TASK}.5": ("post", None),
    f"{TASK}.5.peter": ("copy", None),
    f"{TASK}.5.james": ("copy", None),
    f"{TASK}.5.0c": ("copy", TASK),
    f"{TASK}.stuck": ("notice", TASK),
    f"t{TASK}": ("notice", None),
}


async def test_entries_of_the_last_release_get_their_kind_and_their_task(connect, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(migrations, "scripts", lambda dialect: dict(list(SCRIPTS(dialect).items())[:10]))
        old = await connect()
    async with old.transaction() as tx:
        await tx.run(
            """INSERT INTO tasks VALUES (:id, :workspace, 'helper', 'dm', '', NULL, :id, :id, 'slack:U1',
               'Ann', 'slack', 'C1', '1', 1, 'Ship it', 'approval', 0, 0, 0, NULL, 0, 0)""",
            id=TASK,
        )
        for key, (kind, about) in RELEASED_KEYS.items():
            await tx.run(
                """INSERT INTO outbox (workspace, key, account, lane, task, step, wanted, created_at)
                   VALUES (:workspace, :key, 'slack/helper', :lane, :task, 0, '{}', 0)""",
                key=key,
                lane=key if kind == "copy" else TASK,
                task=None if about or kind == "notice" else TASK,
            )
    async with (await connect()).reading() as tx:
        entries = [await outbox.get(tx, "slack/helper", key) for key in RELEASED_KEYS]
    assert {entry.key: (entry.kind, entry.about) for entry in entries} == RELEASED_KEYS
