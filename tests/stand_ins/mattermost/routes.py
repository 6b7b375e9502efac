"""The REST API. A route gets the server, the caller's id, the request and the parts of its path."""

import json

from aiohttp import web

from tests.stand_ins.mattermost.site import require

ROUTES = []
INVALID = 400, "api.context.invalid_url_param.app_error"


def route(method, path):
    def register(function):
        ROUTES.append((method, path, function))
        return function

    return register


def _page(request, items):
    size = min(int(request.query.get("per_page", 60)), 200)
    start = int(request.query.get("page", 0)) * size
    return items[start : start + size]


def _listing(site, posts):
    """`posts` also holds the roots of the replies in `order`."""
    roots = [site.posts[post["root_id"]] for post in posts if post["root_id"]]
    shown = {post["id"]: site.for_client(post) for post in [*roots, *posts]}
    return {"order": [post["id"] for post in posts], "posts": shown}


@route("GET", "/config/client")
async def client_config(server, me, request):
    require(request.query.get("format") == "old", 501, "api.config.client.old_format.app_error")
    key = server.integrations.public_key()
    config = {"Version": server.site.version, "MaxPostSize": str(server.site.max_post_size)}
    return config | {"AsymmetricSigningPublicKey": key}


@route("GET", "/groups")
async def groups(server, me, request):
    """`q` finds any part of a name."""
    names = sorted(name for name in server.site.groups if request.query.get("q", "") in name)
    return [{"id": name.encode().hex(), "name": name, "source": "custom"} for name in _page(request, names)]


@route("GET", "/groups/{id}/members")
async def group_members(server, me, request, id):
    members = sorted(server.site.groups[bytes.fromhex(id).decode()])
    users = [server.site.users[user] for user in _page(request, members)]
    return {"members": users, "total_member_count": len(members)}


@route("GET", "/users")
async def users(server, me, request):
    server.site.enter(me, channel := request.query.get("in_channel"))
    return [server.site.users[id] for id in _page(request, sorted(server.site.members[channel]))]


@route("GET", "/users/username/{name}")
async def user_by_name(server, me, request, name):
    return require(server.site.usernames.get(name.lower()), 404, "app.user.get_by_username.app_error")


@route("GET", "/users/{id}")
async def user(server, me, request, id):
    require(id == "me" or len(id) == 26, *INVALID)
    return require(server.site.users.get(me if id == "me" else id), 404, "app.user.missing_account.const")


@route("GET", "/users/{user}/teams")
async def my_teams(server, me, request, user):
    require(user in ("me", me))
    return [server.site.team]


def _channels(site, me):
    return [channel for id, channel in site.channels.items() if me in site.members[id]]


@route("GET", "/users/me/channels")
async def my_channels(server, me, request):
    """The server has sent the status and a bracket by the time it finds none."""
    error = {"id": "app.channel.get_channels.not_found.app_error", "status_code": 404}
    return _channels(server.site, me) or web.json_response(text=f"[{json.dumps(error)}")


@route("GET", "/users/{user}/teams/{team}/channels")
async def my_channels_in_team(server, me, request, user, team):
    require(user in ("me", me))
    return [channel for channel in _channels(server.site, me) if channel["team_id"] in (team, "")]


@route("POST", "/channels/direct")
async def direct(server, me, request):
    pair = await request.json()
    require(me in pair)
    require(len(pair) == 2 and all(id in server.site.users for id in pair), *INVALID)
    return web.json_response(server.site.channels[server.site.direct(*pair)], status=201)


@route("GET", "/channels/{id}")
async def channel(server, me, request, id):
    server.site.enter(me, id)
    return server.site.channels[id]


@route("GET", "/channels/{id}/members")
async def members(server, me, request, id):
    server.site.enter(me, id)
    return [{"channel_id": id, "user_id": user} for user in _page(request, sorted(server.site.members[id]))]


@route("GET", "/channels/{id}/posts")
async def channel_posts(server, me, request, id):
    site, query = server.site, request.query
    site.enter(me, id)
    if since := int(query.get("since", 0)):
        # Which thousand rows come back is up to the database.
        changed = sorted(
            (row for row in site.rows[id] if row["update_at"] > since), key=lambda row: row["id"]
        )
        return _listing(site, sorted(changed[:1000], key=lambda row: -row["create_at"]))
    posts = [row for row in site.rows[id] if not row["delete_at"]]
    if query.get("collapsedThreads") == "true":
        posts = [post for post in posts if not post["root_id"]]
    if "before" in query:
        edge = require(site.posts.get(query["before"]), *INVALID)["create_at"]
        posts = [post for post in posts if post["create_at"] < edge]
    return _listing(site, _page(request, posts[::-1]))


@route("POST", "/posts")
async def create_post(server, me, request):
    body = await request.json()
    silent = request.query.get("silent") == "true" and server.site.version.startswith("11.10.")
    require(not silent or server.site.users[me].get("is_bot"))
    post = server.site.create_post(me, body)
    if silent:
        server.site.silent.add(post["id"])
        server.site.notified[post["id"]].clear()
    server.wrote("post", post)
    if server.receipts_to_lose:
        server.receipts_to_lose -= 1
        request.transport.abort()
    return web.json_response(server.site.for_client(post), status=201)


@route("GET", "/posts/{id}")
async def get_post(server, me, request, id):
    return server.site.for_client(server.site.live(me, id))


@route("PUT", "/posts/{id}/patch")
async def patch_post(server, me, request, id):
    post = server.site.patch_post(me, id, await request.json())
    server.wrote("edit", post)
    return server.site.for_client(post)


@route("DELETE", "/posts/{id}")
async def delete_post(server, me, request, id):
    server.site.delete_post(me, id)
    server.wrote("delete", server.site.posts[id])
    return {"status": "OK"}


@route("GET", "/posts/{id}/thread")
async def thread(server, me, request, id):
    site, query = server.site, request.query
    post = site.live(me, id)
    size = int(query.get("perPage", 200))
    require(size <= 200 and ("fromPost" not in query or "fromCreateAt" in query), *INVALID)
    root = site.posts[post["root_id"] or id]
    rows = [row for row in [root, *site.replies[root["id"]]] if not row["delete_at"]]
    rows = [row for row in rows if row["create_at"] > int(query.get("fromCreateAt", 0))]
    rows = rows if query.get("direction") == "down" else rows[::-1]
    # The post that was asked for leads every page.
    page = [post, *(row for row in rows[:size] if row is not post)]
    return _listing(site, page) | {"has_next": len(rows) > size}


@route("POST", "/reactions")
async def react(server, me, request):
    body = await request.json()
    require(body["user_id"] == me)
    reaction = server.site.react(me, body["post_id"], body["emoji_name"])
    server.wrote("react", server.site.posts[body["post_id"]])
    return reaction


@route("DELETE", "/users/{user}/posts/{id}/reactions/{emoji}")
async def unreact(server, me, request, user, id, emoji):
    require(user in ("me", me))
    server.site.unreact(me, id, emoji)
    server.wrote("unreact", server.site.posts[id])
    return {"status": "OK"}


@route("POST", "/files")
async def upload(server, me, request):
    form = await request.post()
    with form["files"].file as file:
        info = server.site.upload(me, form["channel_id"], form["files"].filename, file.read())
    return web.json_response({"file_infos": [info]}, status=201)


@route("GET", "/files/{id}/info")
async def file_info(server, me, request, id):
    info, _ = require(server.site.files.get(id), 404, "app.file_info.get.app_error")
    server.site.live(me, info["post_id"])
    return info


@route("GET", "/files/{id}")
async def file(server, me, request, id):
    await file_info(server, me, request, id)
    return web.Response(body=server.site.files[id][1])


@route("POST", "/actions/dialogs/open")
async def open_dialog(server, me, request):
    server.integrations.open_dialog(await request.json())
    return {"status": "OK"}
