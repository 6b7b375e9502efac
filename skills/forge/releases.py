"""Publishing a release."""

from skills.forge import ci
from skills.forge.repo import Repo, quoted, subject
from skills.forge.scope import Scope, Words, preview
from skills.tool import ToolError, tool
from storage.chat import Json
from storage.parts import Preview


async def _tagged(repo: Repo, tag: str) -> Json | None:
    commits, _ = await repo.commits(f"refs/tags/{tag}")
    return commits[0] if commits else None


async def _preview(
    scope: Scope, repo: str, tag: str, title: str, ref: str, prerelease: bool, **_: object
) -> Preview:
    opened = await scope.repo(repo)
    if await opened.find(f"releases/tags/{quoted(tag)}"):
        raise ToolError(f"{opened.name} already has a release {tag}.")
    tagged, head = await _tagged(opened, tag), await opened.head(ref)
    if tagged and ref and tagged["sha"] != head["sha"]:
        raise ToolError(f"The tag {tag} is at {subject(tagged)}, not at {ref}.")
    commit = tagged or head
    return preview(
        opened,
        f"{'Pre-release' if prerelease else 'Release'} {tag}",
        ("Title", title),
        ("Existing tag at" if tagged else "New tag at", subject(commit)),
        ("Checks", ci.summary(await ci.checks(opened, commit["sha"]))),
        pin=commit["sha"],
    )


async def _was_released(scope: Scope, repo: str, tag: str, **_: object) -> bool:
    release = await (await scope.repo(repo)).find(f"releases/tags/{quoted(tag)}")
    return bool(release) and scope.is_among([release])


@tool("irreversible", "Publish release {tag} of {repo}", preview=_preview, check=_was_released)
async def publish_release(
    scope: Scope, repo: str, tag: Words, title: Words, notes: str, ref: str = "", prerelease: bool = False
) -> str:
    """Publish a release. A tag that does not exist yet is made at `ref`, or at the default branch."""
    opened = await scope.repo(repo)
    # Both forges ignore the commit that is asked for when the tag exists.
    if (tagged := await _tagged(opened, tag)) and tagged["sha"] != scope.pin:
        raise ToolError(f"Not published: since the approval, {tag} has been put on another commit.")
    fields = {"tag_name": tag, "target_commitish": scope.pin, "name": title, "prerelease": prerelease}
    release = await opened.write("POST", "releases", body=scope.marked(notes), **fields)
    return f"Published {release['html_url']}"


TOOLS = (publish_release,)
