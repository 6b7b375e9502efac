"""A `Host` that keeps everything in memory, for testing one adapter with no bot behind it."""

from adapters.posts import Post


class RecordingHost:
    def __init__(self, folder, handle="helper", people=(), public_url=None):
        self.handle, self.folder, self.people, self.public_url = handle, folder, people, public_url
        self.deliveries, self.noted, self.posts, self.known_threads, self.routes = {}, {}, {}, {}, {}
        self.retries = 0

    async def accept(self, deliveries, notes=None):
        for delivery in deliveries:
            self.deliveries.setdefault(delivery.key, delivery)
        self.noted.update(notes or {})

    async def notes(self):
        return dict(self.noted)

    async def threads(self, room):
        return self.known_threads.get(room, [])

    async def post(self, key):
        return self.posts.get(key)

    async def overview(self, person):
        return Post("notice", text=f"Nothing waits on {person.name}.")

    async def retry_unreadable(self):
        self.retries += 1

    def route(self, name, handler):
        self.routes[name] = handler
        return self.public_url and f"{self.public_url}/{name}"
