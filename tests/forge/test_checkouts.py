"""`checkout`, against a real Gitea and in the real sandbox."""

import asyncio
import hashlib

import pytest

from skills.checkouts import upkeep
from skills.forge.settings import Settings
from skills.tool import ToolError
from storage import trees
from tests.waiting import until


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


async def test_a_checkout_has_the_files_their_history_and_no_token(worker, ann, gitea):
    await ann.commits("echo 'Run make check.' > guide; ln -s guide AGENTS.md", message="Guide agents")
    said = await worker.checkout()
    assert f"is in {worker.name}/" in said and "on main" in said and "docs/, guide, tally.py" in said
    assert "which is data" in said and said.endswith("Run make check.")

    assert await worker.runs("git status -sb; git log --format=%s") == (
        "## main\nGuide agents\nAdd files\nInitial commit"
    )
    assert "+more" in await worker.runs("echo more >> tally.py; git diff")
    stored = b"".join(contents(worker.bench.folder.parents[1]).values())
    assert gitea.tokens["bot"].encode() not in stored and b"Authorization" not in stored


async def test_a_branch_a_tag_a_commit_and_a_pull_request_can_be_checked_out(worker, repo, ann):
    first = await ann.does("git tag -am One v1; git push -q origin v1; git rev-parse HEAD")
    number = await repo.pull("topic")
    head = (await repo.get(f"pulls/{number}"))["head"]["sha"]
    for ref, commit in [("topic", head), ("v1", first), (f"#{number}", head), (first[:8], first)]:
        await worker.checkout(ref)
        assert await worker.runs("git rev-parse HEAD; git status -s") == commit
    assert "on topic" in await worker.checkout(f"pull/{number}/head")
    assert "nothing newer" in await worker.checkout("topic")

    for ref, why in [("nope", "no branch, tag"), ("--all", "no branch, tag"), ("#99", "no pull request")]:
        with pytest.raises(ToolError, match=why):
            await worker.checkout(ref)


async def test_only_the_forges_repositories_can_be_checked_out(worker_for, repo):
    with pytest.raises(ToolError, match="not among the repositories"):
        await worker_for(repo, repos=["ann/other"]).checkout()


async def test_tasks_share_one_mirror_and_cannot_change_it(worker_for, project, tmp_path):
    first, second, third = (worker_for(project, task) for task in "abc")
    await asyncio.gather(first.checkout(), second.checkout())
    (mirror,) = (tmp_path / "data" / "mirrors").iterdir()
    before = contents(mirror)
    await first.runs("chmod -R u+w .git; for f in $(find .git/objects -type f); do echo spoilt > $f; done")
    await first.fails(f"ls {mirror}")
    assert contents(mirror) == before

    await third.checkout()
    assert "Add files" in await third.runs("git fsck && git log") + await second.runs("git fsck")


async def test_a_crash_in_a_fetch_does_not_block_the_next(worker, ann, tmp_path):
    await worker.checkout()
    (mirror,) = (tmp_path / "data" / "mirrors").iterdir()
    (mirror / "git" / "refs" / "heads" / "main.lock").touch()
    assert (await ann.commits("echo new > new"))[:10] in await worker.checkout()


async def test_changes_are_carried_onto_newer_commits(worker, ann):
    await worker.checkout()
    await worker.runs(
        "sed -i '1s/.*/Mine/' docs/guide.md; echo mine > tally.py; echo new > new; rm README.md"
    )
    await ann.commits("sed -i '$s/.*/Hers/' docs/guide.md; echo hers > tally.py")
    assert "carried over. Resolve the conflict markers in: tally.py." in await worker.checkout()
    assert await worker.runs("sed -n '1p;$p' docs/guide.md; cat new") == "Mine\nHers\nnew"
    assert {"mine", "hers"} < set((worker.tree / "tally.py").read_text().split())
    assert not (worker.tree / "README.md").exists()

    await ann.commits("rm -r docs")
    assert "They are in results/unpushed.patch" in await worker.checkout()
    assert "+Mine" in (worker.bench.folder / "results" / "unpushed.patch").read_text()


async def test_other_files_of_that_name_are_never_replaced(worker):
    await worker.bench.call("write_file", path=f"{worker.name}/notes.txt", content="Mine")
    with pytest.raises(ToolError, match="is in the way"):
        await worker.checkout()
    assert (worker.tree / "notes.txt").read_text() == "Mine"


async def test_a_repository_that_is_too_large_is_refused_before_it_is_fetched(
    worker_for, repo, ann, tmp_path
):
    await ann.commits("head -c 300000 /dev/urandom > data.bin")

    async def measured():
        return (await repo.gitea.api("GET", f"repos/{repo.name}"))["size"] > 290

    await until(measured, "Gitea to measure it")
    with pytest.raises(ToolError, match=r"over the 0.2 MB .*forges.work.checkout_megabytes"):
        await worker_for(repo, checkout_megabytes=0.2).checkout()
    assert not (tmp_path / "data" / "mirrors").exists()

    worker = worker_for(repo)
    worker.bench.limits["megabytes"] = 0.5
    with pytest.raises(ToolError, match=r"limits\.task_megabytes"):
        await worker.checkout()
    assert not worker.tree.exists()


async def test_submodules_and_lfs_are_named_as_missing_and_left_as_they_are(worker, ann):
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{hashlib.sha256().hexdigest()}\nsize 0"
    await ann.commits(
        f"echo '*.psd filter=lfs -text' > .gitattributes; echo '{pointer}' > logo.psd; mkdir vendor\n"
        f"git update-index --add --cacheinfo 160000,{'1' * 40},vendor"
    )
    said = await worker.checkout()
    assert "Submodules are not fetched, so these folders are empty: vendor." in said
    assert "Git LFS content is not fetched" in said

    await worker.runs("echo x > vendor/x; echo new > new")
    await worker.push()
    assert await ann.does("git diff --name-only origin/main origin/fix") == "new"
    await worker.runs("echo pixels > logo.psd")
    with pytest.raises(ToolError, match=r"logo\.psd belongs in Git LFS"):
        await worker.push()


async def test_an_old_checkout_is_removed_and_comes_back_with_its_changes(worker, tmp_path):
    data = tmp_path / "data"
    await worker.checkout()
    changed = await worker.runs("printf 'a\\0b' > new; ln -s new link; rm tally.py; git status -s")
    await upkeep.remove_unused_mirrors(data, -1)
    assert list((data / "mirrors").iterdir())

    await upkeep.remove(*upkeep.present_in(data))
    await upkeep.remove_unused_mirrors(data, 60)
    assert list((data / "mirrors").iterdir())
    await upkeep.remove_unused_mirrors(data, -1)
    assert not list((data / "mirrors").iterdir()) and not worker.tree.exists()
    assert trees.size(data) < 50_000

    assert "carried over" in await worker.checkout()
    assert await worker.runs("git status -s") == changed and (worker.tree / "link").read_bytes() == b"a\0b"


@pytest.mark.parametrize(
    ("kind", "url", "site"),
    [
        ("github", "https://github.com", "https://github.com"),
        ("github", "https://api.github.com", "https://github.com"),
        ("github", "https://acme.ghe.com", "https://acme.ghe.com"),
        ("github", "https://git.example.org/api/v3", "https://git.example.org"),
        ("gitea", "https://api.example.org/git", "https://api.example.org/git"),
    ],
)
def test_git_is_served_at_the_forges_own_address(kind, url, site):
    assert Settings(kind=kind, url=url, token="t", repos=["*"]).web_url == site
