import pytest

from adapters.events import Deleted, Edited
from adapters.slack import http_events, socket_mode
from storage.database import StorageError
from tests.waiting import until


async def test_history_from_before_the_first_start_is_never_work(chat, running, room):
    old = await chat.say("ann", room, "@helper old")
    await chat.say("ann", room, "@helper old reply", old)
    for _ in range(2):
        async with running() as agent:
            chat.workspace.announce(chat.workspace.rooms[room], chat.workspace.rooms[room].messages[old])
            await until(lambda: not chat.slack.links["helper"].tasks)
            assert not agent.host.deliveries


@pytest.mark.parametrize("chat_options", [{}, {"http": True}], ids=["socket", "http"])
@pytest.mark.parametrize("clock_offset", [-600, 600])
async def test_downtime_is_read_back_once_in_order_whatever_the_clocks_say(chat, running, clock_offset):
    chat.workspace.clock_offset, chat.slack.methods.page_size = clock_offset, 3
    room = await chat.room("ann")
    async with running() as agent:
        root = await chat.say("ann", room, "0")
        await agent.events(1)
    agent.host.known_threads[room] = [root]
    for number in range(1, 20):
        await chat.say("ann", room, str(number), root if number % 2 else None)
    for _ in range(2):
        async with running() as agent:
            assert await agent.texts(20) == [str(number) for number in range(20)]


async def test_rooms_joined_while_down_count_from_the_joining(chat, running):
    async with running():
        pass
    room = await chat.room("ann", agents=())
    await chat.say("ann", room, "@helper from before")
    chat.workspace.join(chat.workspace.rooms[room], "U0HELPER")
    await chat.say("ann", room, "@helper welcome")
    await chat.say("ann", await chat.dm("ann"), "a first DM")
    async with running() as agent:
        assert sorted(await agent.texts(2)) == ["@helper welcome", "a first DM"]


async def test_a_mention_in_a_recent_thread_with_no_task_is_found(chat, running, room):
    root = await chat.say("bob", room, "before the first start")
    async with running():
        pass
    await chat.say("ann", room, "@helper look", root)
    async with running() as agent:
        [message] = await agent.events(1)
    assert (message.text, message.thread) == ("@helper look", root)


async def test_edits_and_deleted_roots_are_caught_up(chat, running, room):
    async with running() as agent:
        kept, bare, replied = [await chat.say("ann", room, text) for text in "abc"]
        await chat.say("ann", room, "reply", replied)
        await agent.events(4)
    agent.host.known_threads[room] = [bare, replied]
    await chat.edit("ann", room, kept, "@helper a")
    await chat.delete("ann", room, bare)
    await chat.delete("ann", room, replied)
    async with running() as agent:
        edit, *deletions = (await agent.events(7))[4:]
    assert isinstance(edit, Edited)
    assert (edit.message.id, edit.added) == (kept, (agent.me.id,))
    assert set(deletions) == {Deleted(room, bare), Deleted(room, replied)}


async def test_a_message_edited_into_approve_while_down_is_still_an_edit(chat, running, room):
    async with running():
        pass
    await chat.edit("ann", room, await chat.say("ann", room, "hm"), "approve")
    async with running() as agent:
        message, edit = await agent.events(2)
    assert (message.text, edit.message.text) == ("(edited) approve", "approve")


async def test_a_database_fault_at_the_very_first_start_is_outlasted(chat, running, host, room):
    async def full_disk(*_):
        del host.accept
        raise StorageError("the disk is full")

    host.accept = full_disk
    async with running() as agent:
        await chat.say("ann", room, "hello")
        assert await agent.texts(1) == ["hello"]


async def test_quiet_threads_cost_no_call_each(chat, running, room, host):
    roots = [await chat.say("ann", room, "root") for _ in range(450)]
    for root in roots:
        await chat.say("helper", room, "answer", root)
    host.known_threads[room] = roots[::-1]
    async with running():
        pass
    await chat.say("ann", room, "in the oldest", roots[0])
    chat.slack.calls.clear()
    async with running() as agent:
        assert await agent.texts(1) == ["in the oldest"]
    assert chat.slack.calls["conversations.replies"] + chat.slack.calls["conversations.history"] < 20


async def test_of_a_dormant_rooms_threads_only_the_last_is_read(chat, running, host):
    dormant, lively = await chat.dm("ann"), await chat.dm("bob")
    async with running() as agent:
        for _ in range(3):
            root = await chat.say("ann", dormant, "root")
            await chat.say("helper", dormant, "answer", root)
            host.known_threads.setdefault(dormant, []).insert(0, root)
            chat.workspace.clock_offset += 2 * 24 * 3600
        await chat.say("bob", lively, "days later")
        await agent.events(4)
    chat.slack.calls.clear()
    async with running():
        assert chat.slack.calls["conversations.replies"] == 1


async def test_it_outlasts_slack_being_away(chat, agent, room, monkeypatch):
    monkeypatch.setattr(socket_mode, "FIRST_PAUSE", 0.02)
    chat.slack.calls.clear()
    async with chat.cut_off():
        await chat.say("ann", room, "@helper meanwhile")
        await until(lambda: chat.slack.calls["apps.connections.open"] >= 2)
        assert "did not answer" in agent.listener.problem
    assert await agent.texts(1) == ["@helper meanwhile"]
    await agent.healthy()


async def test_a_live_event_waits_for_the_gap_before_it(chat, agent, room):
    async with chat.cut_off():
        await until(lambda: agent.listener.problem)
        await chat.say("ann", room, "missed")
        chat.slack.faults["conversations.history"] = 429
    await until(lambda: chat.slack.links["helper"].sockets)
    await chat.say("ann", room, "live")
    await until(lambda: chat.slack.links["helper"].waiting and agent.listener.problem.startswith("Catching"))
    chat.slack.faults.clear()
    assert await agent.texts(2) == ["missed", "live"]
    await agent.healthy()


async def test_a_failed_catch_up_is_logged_and_keeps_its_place(chat, running, room, caplog):
    async with running():
        pass
    await chat.say("ann", room, "missed")
    chat.workspace.clock_offset = 3600
    chat.slack.faults["conversations.history"] = "missing_scope"
    async with running() as agent:
        await chat.say("ann", room, "live")
        assert await agent.texts(1) == ["live"]
    assert "Could not catch up" in caplog.text
    chat.slack.faults.clear()
    async with running() as agent:
        assert await agent.texts(2) == ["live", "missed"]


@pytest.mark.parametrize("fault", ["unknown_method", 404])
async def test_known_rooms_are_caught_up_even_if_none_can_be_listed(chat, running, room, fault):
    chat.slack.faults["users.conversations"] = fault
    await chat.say("ann", room, "before the first start")
    async with running() as agent:
        await chat.say("ann", room, "live")
        await agent.events(1)
    await chat.say("ann", room, "missed")
    async with running() as agent:
        assert await agent.texts(2) == ["live", "missed"]


async def test_a_silent_socket_is_noticed_and_replaced(chat, running, room, monkeypatch):
    monkeypatch.setattr(socket_mode, "HEARTBEAT", 0.4)
    async with running() as agent:
        chat.slack.links["helper"].fall_silent()
        chat.slack.links["helper"].retry_pauses = ()
        await chat.say("ann", room, "into the void")
        await until(lambda: agent.listener.problem)
        assert await agent.texts(1) == ["into the void"]
        await agent.healthy()


async def test_it_reconnects_when_slack_asks(chat, agent, room):
    link = chat.slack.links["helper"]
    [old] = link.sockets
    await old.send_json({"type": "disconnect", "reason": "refresh_requested"})
    await until(lambda: old not in link.sockets)
    await chat.say("ann", room, "meanwhile")
    assert await agent.texts(1) == ["meanwhile"]


async def test_a_socket_is_replaced_without_a_gap_when_slack_warns(chat, agent, room):
    link = chat.slack.links["helper"]
    [old] = link.sockets
    chat.slack.calls.clear()
    await old.send_json({"type": "disconnect", "reason": "warning"})
    said = []
    while old in link.sockets:
        assert agent.listener.problem is None
        said.append(str(len(said)))
        await chat.say("ann", room, said[-1])
        await until(lambda: len(agent.host.deliveries) == len(said))
    await chat.say("ann", room, "after")
    assert await agent.texts(len(said) + 1) == [*said, "after"]
    assert not chat.slack.calls["conversations.history"]


async def test_a_socket_that_closes_right_after_its_warning_leaves_a_gap(chat, agent, room):
    link = chat.slack.links["helper"]
    await link.sockets[0].send_json({"type": "disconnect", "reason": "warning"})
    link.reachable, link.retry_pauses = False, ()
    await chat.say("ann", room, "between the two")
    await link.hang_up()
    assert await agent.texts(1) == ["between the two"]


@pytest.mark.parametrize("chat_options", [{"http": True}])
async def test_events_lost_over_http_are_found_later(chat, running, room, monkeypatch):
    monkeypatch.setattr(http_events, "CATCH_UP_EVERY", 0.2)
    link = chat.slack.links["helper"]
    async with running() as agent:
        link.reachable, link.retry_pauses = False, ()
        await chat.say("ann", room, "lost")
        await until(lambda: not link.tasks)
        link.reachable, chat.workspace.clock_offset = True, 3600
        await chat.say("ann", room, "live")
        assert sorted(await agent.texts(2)) == ["live", "lost"]
