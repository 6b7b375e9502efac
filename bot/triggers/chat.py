from bot.access import Access
from bot.intake.desk import Desk
from storage.chat import Message


async def overheard(desk: Desk, message: Message) -> None:
    pass


async def schedules(access: Access, agent: str, rest: str, seed: str) -> str:
    return ""
