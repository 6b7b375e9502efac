"""A mail's headers and body as text, and its attachments."""

import email
import email.policy
import io
from collections.abc import Callable, Mapping
from email.message import MIMEPart
from functools import partial

import olefile
import oxmsg

from skills.reading.child import pages

Mail = tuple[str, list[tuple[str, Callable[[], bytes]]]]


def internet(content: bytes) -> Mail:
    message = email.message_from_bytes(content, policy=email.policy.default)
    headers = {name: message[name] for name in ("From", "To", "Cc", "Date", "Subject")}
    text = ""
    if body := message.get_body(("plain", "html")):
        text = _unmarked(body.get_content()) if body.get_content_subtype() == "html" else body.get_content()
    return _letter(headers, text), list(map(_attachment, message.iter_attachments()))


def _attachment(part: MIMEPart) -> tuple[str, Callable[[], bytes]]:
    if part.get_content_maintype() == "message":
        return "attached.eml", part.get_content().as_bytes
    content = part.get_payload(decode=True)
    return part.get_filename("attachment"), lambda: content if isinstance(content, bytes) else part.as_bytes()


def is_outlook(content: bytes) -> bool:
    return bool(olefile.OleFileIO(io.BytesIO(content)).exists("__properties_version1.0"))


def outlook(content: bytes) -> Mail:
    message = oxmsg.Message.load(content)
    headers = {
        "From": email.policy.default.header_factory("From", message.sender or ""),
        "To": ", ".join(filter(None, (person.email_address or person.name for person in message.recipients))),
        "Date": message.sent_date,
        "Subject": message.subject,
    }
    files = [
        (it.file_name or "attachment", partial(bytes, it.file_bytes or b"")) for it in message.attachments
    ]
    return _letter(headers, message.body or _unmarked(message.html_body or "")), list(files)


def _unmarked(html: str) -> str:
    return pages.page(html.encode(), "utf-8", "")[0]


def _letter(headers: Mapping[str, object], body: str) -> str:
    lines = [f"{name}: {value}" for name, value in headers.items() if value]
    return "\n".join([*lines, "", *body.strip().splitlines()])
