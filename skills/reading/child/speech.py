"""Speech as text, by a Whisper model on this machine."""

import io

from faster_whisper import WhisperModel

from skills.reading.child import Refused


def convert(content: bytes, model: str) -> str:
    try:
        whisper = WhisperModel(model, device="cpu", compute_type="int8")
    except Exception as error:
        raise Refused(f"the Whisper model could not be loaded ({str(error)[:200]})") from None
    segments, _ = whisper.transcribe(io.BytesIO(content), vad_filter=True)  # Or it hears words in silence.
    return " ".join(segment.text.strip() for segment in segments)
