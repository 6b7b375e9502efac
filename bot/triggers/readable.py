from bot.access import Access
from storage.tasks import Task


async def readable_rooms(access: Access, task: Task) -> dict[str, str]:
    return {}
