"""Making a saved attachment readable: a photo as a smaller one, and speech or a document as text."""

from dataclasses import replace
from pathlib import PurePath

from bot.core.config.schema import Model
from bot.engine.models.speech import transcribed
from skills.folder import existing_file
from skills.reading.converting import Unreadable
from skills.reading.copies import PICTURES, as_picture, as_text, made
from skills.space import Space
from storage.chat import Attachment
from storage.parts import SavedFile, text_path

RECORDINGS = (".aac", ".amr", ".flac", ".m4a", ".mp3", ".oga", ".ogg", ".opus", ".wav")
NO_TRANSCRIBER = "I have no model for speech. Type it instead, or ask an admin to set transcription_model"


def is_speech(attachment: Attachment) -> bool:
    return attachment.voice or PurePath(attachment.name).suffix.lower() in RECORDINGS


async def converted(space: Space, file: SavedFile) -> SavedFile:
    """The file, with a note of the copy that was made of it. Raises `Unreadable`."""
    if file.media_type in PICTURES:
        return await as_picture(space, file)
    text = await as_text(space, file.path)
    if text == existing_file(space.folder, file.path):
        return file
    return replace(file, converted="to text", converted_size=text.stat().st_size)


async def heard(space: Space, file: SavedFile, transcriber: Model | None, transcript: str) -> str:
    """What is said in a recording, which from now on is its text. The platform's transcript comes first."""

    async def convert(content: bytes) -> bytes:
        if transcript:
            return transcript.encode()
        if not transcriber:
            raise Unreadable(NO_TRANSCRIBER)
        if not (words := (await transcribed(transcriber, PurePath(file.path).name, content)).strip()):
            raise Unreadable("I heard no words in it")
        return words.encode()

    copy = await made(space, existing_file(space.folder, file.path), text_path, convert)
    return copy.read_text(encoding="utf-8")
