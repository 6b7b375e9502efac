import io
import os
import re

import pytest
from aiohttp import web

from bot.core.config.checks import loose_ends
from bot.core.config.schema import Config
from tests import samples, tiny_whisper
from tests.platforms.slack import TEAM
from tests.stand_ins.model import call
from tests.waiting import until

WHISPER = {"provider": "whisper", "model": str(tiny_whisper.FOLDER)}


@pytest.fixture
def whisper():
    if not tiny_whisper.FOLDER.exists():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("run `python -m tests.tiny_whisper` first")


@pytest.fixture
async def speech_server(whisper):
    """OpenAI's `/audio/transcriptions`, in front of a real Whisper."""
    from faster_whisper import WhisperModel

    async def transcribe(request):
        form = await request.post()
        if form["model"] != "whisper-1":
            return web.json_response({"error": {"message": "no such model"}}, status=404)
        segments, _ = WhisperModel(WHISPER["model"]).transcribe(io.BytesIO(form["file"].file.read()), "en")
        return web.json_response({"text": "".join(segment.text for segment in segments)})

    (app := web.Application()).router.add_post("/v1/audio/transcriptions", transcribe)
    await (runner := web.AppRunner(app)).setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    yield {
        "provider": "openai",
        "model": "whisper-1",
        "base_url": f"http://127.0.0.1:{runner.addresses[0][1]}/v1",
    }
    await runner.cleanup()


async def listening(team, model):
    return await team.start(transcription_model="ears", tables={"models": {"ears": model}})


def records_clip(team, room, thread=None, **fields):
    """Ann sends an audio clip in Slack."""
    chat, clip = team.chat, team.chat.slack.methods.add_file("audio_message.m4a", b"sound")
    clip |= {"subtype": "slack_audio", **fields}
    message = {"user": chat._ids["ann"], "team": TEAM, "text": "", "subtype": "file_share", "files": [clip]}
    return chat.workspace.post(
        chat.workspace.rooms[room], message | ({"thread_ts": thread} if thread else {})
    )["ts"]


def transcript(words, **preview):
    return {"status": "complete", "preview": {"content": words, **preview}}


@pytest.mark.parametrize("platform", ["matrix-encrypted"])
async def test_a_voice_note_is_a_message_and_the_thread_shows_what_was_heard(real_team, whisper):
    team = await listening(real_team, WHISPER)
    team.model.will("It is on Friday.")
    room, ann = await team.chat.dm("ann"), await team.chat.user("ann")
    note = {"msgtype": "m.audio", "body": "Voice message.ogg", "org.matrix.msc3245.voice": {}}
    await ann.send(room, note | await ann.upload(samples.speech("What time is the meeting on Friday?")))
    await until(lambda: team.model.requests, "the model to be asked", 90)
    assert "friday" in (await team.gets_dm("ann", "I heard")).text.lower()
    await team.gets_dm("ann", "It is on Friday.")
    assert "friday" in team.model.requests[0].heard.lower().split("<message>")[-1].split("</message>")[0]


async def test_a_recording_with_a_question_is_a_file_and_instructs_nobody(team, speech_server):
    await listening(team, speech_server)
    team.model.will(call("read_file", path="inbox/call.ogg"), "They ask about Friday.")
    files = {"call.ogg": samples.speech("What time is the meeting on Friday?")}
    await (await team.dms("ann", "sum this up", files=files)).sees("They ask about Friday.", seconds=60)
    first, second = team.model.requests
    assert "friday" not in first.heard.lower() and "friday" in second.results[0].lower()


async def test_in_mattermost_a_recording_alone_is_a_voice_note_and_an_overheard_one_is_a_quote(
    team, speech_server
):
    await team.start(
        transcription_model="ears", thread_replies="mention", tables={"models": {"ears": speech_server}}
    )
    team.model.will("Hello.", "Noted.")
    thread = await team.says("ann", "@helper hi")
    await thread.sees("Hello.")
    await thread.reply("bob", "", files={"a.ogg": samples.speech("What time is the meeting on Friday?")})
    await thread.reply("ann", "@helper note that")
    await thread.sees("I heard", "Friday", seconds=60)
    await thread.sees("Noted.")
    assert re.search(
        '<context[^>]*>\n{"from": "Bob", "at": "[^"]+", "transcribed": true.*Friday',
        team.model.requests[1].news,
    )


async def test_a_servers_refusal_reaches_the_thread(team, speech_server):
    await listening(team, speech_server | {"model": "wisper"})
    team.model.will("I could not hear it.")
    thread = await team.says("ann", "@helper", files={"note.ogg": b"OggS"})
    await thread.sees("I could not read “note.ogg”", "no such model")


async def test_without_a_model_for_speech_the_thread_is_told_what_to_do(team):
    await team.start()
    team.model.will("I could not hear it.")
    await (await team.says("ann", "@helper", files={"note.ogg": b"OggS"})).sees("set transcription_model")


@pytest.mark.parametrize("platform", ["slack"])
async def test_slacks_whole_transcript_needs_no_model(team):
    await team.start()
    team.model.will("Will do.")
    vtt = b"WEBVTT\n\n00:00.000 --> 00:02.000\n- Book the room\n\n00:02.000 --> 00:04.000\n- for Q&amp;A.\n"
    address = team.chat.slack.methods.add_file("a.vtt", vtt)["url_private_download"]
    records_clip(
        team, await team.chat.dm("ann"), transcription=transcript("Book the", has_more=True), vtt=address
    )
    await team.gets_dm("ann", "I heard: “Book the room for Q&A.”")
    await team.gets_dm("ann", "Will do.")
    assert "Book the room for Q&A." in team.model.requests[0].heard


@pytest.mark.parametrize("platform", ["slack"])
async def test_speech_decides_nothing_and_goes_with_its_message(team, tmp_path):
    await team.start()
    team.model.will(call("ops__deploy", service="api"), "Left alone.")
    thread = await team.says("ann", "@helper ship it")
    card = await thread.card()
    note = records_clip(team, team.room, thread.root, transcription=transcript("Approve"))
    await thread.sees("comes first")
    await thread.click("ann", card, "Reject")
    await thread.sees("I heard: “Approve”")
    await thread.sees("Left alone.")
    assert team.ops.ledger == [] and list(tmp_path.glob("**/*.m4a.txt"))

    await team.chat.delete("ann", team.room, note)
    await thread.sees("A voice note here was deleted.")
    assert "Approve" not in str(team.query("SELECT body FROM steps")) and not list(tmp_path.glob("**/*.m4a*"))
    assert not [post for post in await thread.posts() if "I heard" in post.text]


@pytest.mark.parametrize("platform", ["slack"])
async def test_a_question_can_be_answered_aloud(team):
    await team.start()
    team.model.will(call("ask_person", question="Which day?"), "Booked.")
    thread = await team.says("ann", "@helper book it")
    await thread.sees("Which day?")
    records_clip(team, team.room, thread.root, transcription=transcript("Tuesday, please"))
    await thread.sees("Booked.")
    assert "Tuesday, please" in team.model.requests[1].news


@pytest.mark.parametrize("platform", ["slack"])
async def test_deleting_a_person_takes_what_they_said_aloud(team, cli, tmp_path):
    await team.start(tables=team.linking("ann", "bob"))
    team.model.will("Hello.", "Noted.")
    thread = await team.says("bob", "@helper hi")
    await thread.sees("Hello.")
    records_clip(team, team.room, thread.root, transcription=transcript("I am moving to Lisbon"))
    await thread.sees("Noted.")
    await team.idle()
    await cli("delete", "person", "ann", "--yes")
    stored = team.query("SELECT body FROM steps UNION ALL SELECT wanted FROM outbox")
    assert "Lisbon" not in str(stored) and not list(tmp_path.glob("**/*.m4a*"))


@pytest.mark.parametrize(
    ("settings", "problem"),
    [
        ({"model": "ears"}, "Whisper only transcribes"),
        ({"transcription_model": "default"}, '"openai" or "whisper"'),
    ],
)
def test_a_model_must_suit_its_job(settings, problem):
    models = {"default": {"model": "claude", "api_key": "key"}, "ears": WHISPER}
    ((_, found),) = loose_ends(Config(models=models, agents={"helper": settings}))
    assert problem in found
