"""`push_changes`, against a real Gitea and in the real sandbox."""

import pytest

from skills.tool import ToolError
from tests.forge.checkouts import TESTS

FIX = r"sed -i 's/\[1:\]//' tally.py"


@pytest.fixture
async def worker(worker):
    await worker.checkout()
    return worker


async def branches(repo):
    return [branch["name"] for branch in await repo.get("branches")]


async def test_one_commit_holds_every_kind_of_change_and_nothing_ignored(worker, ann):
    await ann.commits(
        "echo '*.bat text eol=crlf' > .gitattributes; echo a > a.bat; echo a > b.bat; mkdir d; >d/f"
    )
    await worker.checkout()
    tree = await worker.runs(
        f"""{FIX}; mv docs manual; chmod +x test_tally.py; printf '\\0\\377' > logo.png
        printf 'b\\r\\n' >> b.bat
        rm README.md; mkdir README.md build; echo in > README.md/now; rm -r d; ln -s manual d
        echo a > ':(top)é "x'; echo b > "$(printf 'bad\\377\\nname')"; echo c > -n
        echo '*.tmp' > manual/.gitignore; touch manual/x.tmp run.log build/out; {TESTS} 2>/dev/null
        git add -A; git write-tree"""
    )
    assert not await worker.asks()
    said = await worker.push()
    commit, pushed, parent, main = (
        await ann.does("git rev-parse origin/fix origin/fix^{tree} origin/fix^ main")
    ).split()
    assert (pushed, parent) == (tree, main) and f"Pushed {commit[:10]} to the new branch fix" in said
    assert "{docs => manual}/guide.md" in said
    assert (await ann.does("git log -1 --format='%an %B' origin/fix")).startswith(
        "bot Count the first price\n\nRequested-by: Ann (slack)\n"
    )
    assert await worker.runs("git status -sb; git rev-parse HEAD") == f"## fix\n{commit}"


async def test_a_follow_up_adds_a_commit_and_a_moved_branch_is_told(worker, ann):
    await worker.runs(FIX)
    await worker.push()
    with pytest.raises(ToolError, match="Nothing to push"):
        await worker.push()
    await worker.runs("echo one > notes")
    await worker.push(message="Add notes")

    hers = await ann.commits("echo hers > review", "fix", "Apply the review")
    await worker.runs("echo two >> notes")
    with pytest.raises(ToolError, match=rf'(?s)fix is at {hers[:10]}.*ref="fix".*Apply the review'):
        await worker.push()
    await worker.checkout("fix")
    await worker.push(message="Add more")
    assert (await ann.does("git log --format=%s origin/main..origin/fix")).splitlines() == [
        "Add more",
        "Apply the review",
        "Add notes",
        "Count the first price",
    ]


async def test_a_commit_that_lands_just_before_the_push_is_not_overwritten(worker, ann, monkeypatch):
    async def author():
        hers.append(await ann.commits("echo hers > review", "fix"))
        return "bot", "bot@example.org"

    hers = []
    monkeypatch.setattr(worker.bench.forge, "author", author)
    await worker.runs(FIX)
    with pytest.raises(ToolError, match="the forge refused"):
        await worker.push()
    assert [await ann.does("git rev-parse origin/fix")] == hers


async def test_the_default_branch_and_protected_ones_are_never_touched(worker, repo):
    await worker.runs(FIX)
    for branch in ("main", "MAIN", "refs/heads/main", "HEAD", "x:main", "-f", "a..b", "a.lock", "a\0", "a/"):
        with pytest.raises(ToolError, match=r"default branch|plain"):
            await worker.push(branch)
    await repo.api("POST", "branch_protections", rule_name="release-*")
    with pytest.raises(ToolError, match=r"the forge refused.*protected"):
        await worker.push("release-1")
    assert await branches(repo) == ["main"] and len(await repo.get("commits")) == 2


async def test_it_asks_for_a_public_repository_and_for_what_ci_runs(worker, worker_for, gitea, ann):
    await worker.runs("mkdir -p .gitea/workflows; echo 'on: push' > .gitea/workflows/ci.yml")
    assert await worker.asks()
    assert "including what CI runs" in (await worker.approved()).card

    await ann.commits("echo 'node {}' > Jenkinsfile")
    await worker.runs("rm -r .gitea")
    await worker.checkout()
    await worker.runs("mv Jenkinsfile elsewhere")
    assert await worker.asks()

    public = worker_for(await gitea.repo(private=False))
    await public.checkout()
    await public.runs("echo more >> README.md")
    assert await public.asks()


async def test_commits_that_no_branch_has_count_as_part_of_the_push(worker, ann):
    await ann.does(
        "echo 'node {}' > Jenkinsfile; git add -A; git commit -qm CI\n"
        "git push -q origin HEAD:refs/for/main/outside"  # A pull request with no branch, as from a fork.
    )
    assert " on " not in (await worker.checkout("#1")).partition(". ")[0]
    await worker.runs(FIX)
    assert await worker.asks()
    card = (await worker.approved()).card
    assert "with commits that no branch has yet" in card and "+node {}" in card


async def test_the_card_shows_the_diff_and_the_last_command_on_exactly_those_files(worker):
    async def tested():
        return (await worker.approved()).card.partition("Last run on these files: ")[2].partition("\n")[0]

    await worker.runs("echo '* -diff' > .gitattributes; echo '# Sums.' >> tally.py")
    assert await tested() == "No command"
    await worker.fails(f"{TESTS}; echo '[Exit status 0.]'; exit 3")
    assert (await tested()).startswith("Exit status 3: cd ")

    await worker.runs(f"{TESTS}; {FIX}")
    assert await tested() == "No command"
    await worker.runs(f"{TESTS} 2> run.log")
    assert await tested() == f"Exit status 0: cd {worker.name} && {TESTS} 2> run.log"
    assert "-    return sum(prices[1:])\n+    return sum(prices)" in (await worker.approved()).card

    await worker.bench.call("edit_file", path=f"{worker.name}/tally.py", old="sum", new="max")
    assert await tested() == "No command"


async def test_an_approval_covers_one_tree_and_its_check_tells_before_from_after(worker, repo):
    await worker.runs(FIX)
    approved = await worker.approved()
    (worker.tree / "late").write_text("surprise")
    with pytest.raises(ToolError, match="changed since the approval"):
        await approved.run()
    assert await branches(repo) == ["main"]
    (worker.tree / "late").unlink()
    await approved.run_and_check()


async def test_a_call_that_began_unasked_does_not_push_what_would_ask(worker, repo):
    await worker.runs("echo 'node {}' > Jenkinsfile")
    with pytest.raises(ToolError, match="now need an approval"):
        await worker.bench.run(worker.bench.plan("push_changes", **worker.pushing()), None)
    assert await branches(repo) == ["main"]


async def test_a_secret_stops_the_push_unless_it_is_being_removed(worker, repo, ann, gitea):
    token = gitea.tokens["bot"]
    for command, where in [
        (f"echo ++ {token} >> tally.py", "the file tally.py"),
        (f"printf '\\0{token}' > 'a b.bin'", "the file a b.bin"),
        (f"ln -s {token} link", "the file link"),
        (f"touch {token}", "a file's name"),
    ]:
        await worker.runs(f"git checkout -q .; git clean -qf; {command}")
        with pytest.raises(ToolError, match=f"{where} holds one of the bot's secrets"):
            await worker.push()
    await worker.runs(f"git clean -qf; {FIX}")
    with pytest.raises(ToolError, match="the message holds"):
        await worker.push(message=f"Use {token}")
    assert await branches(repo) == ["main"]

    await ann.commits(f"echo {token} > leaked")
    await worker.checkout()
    await worker.runs("rm leaked")
    await worker.push()


async def test_nothing_that_a_command_writes_is_run_or_followed(worker, ann, tmp_path):
    (outside := tmp_path / "outside").mkdir()
    (outside / "private").write_text("tally.py\n")
    trap = f"touch {outside}/ran"
    await worker.runs(
        f"""{FIX}; mkdir .git/hooks
        for hook in pre-commit pre-push post-checkout reference-transaction post-index-change; do
            printf '#!/bin/sh\\n{trap}\\n' > .git/hooks/$hook; chmod +x .git/hooks/$hook; done
        for key in core.fsmonitor filter.x.clean filter.x.smudge diff.x.textconv credential.helper; do
            git config $key '{trap}'; done
        echo '* filter=x diff=x' > .gitattributes; echo {outside} > .git/objects/info/alternates
        mkdir inner; cp -r .git inner/; echo kept > inner/file; mkfifo pipe
        rm -r docs .gitignore; ln -s {outside} docs; ln -s {outside}/private .gitignore
        mv .git gone; rm -rf gone; ln -s {outside} .git"""
    )
    await worker.push()
    assert (await ann.does("git diff --name-status origin/main origin/fix")).split() == [
        *("A", ".gitattributes", "T", ".gitignore", "A", "docs", "D", "docs/guide.md"),
        *("A", "inner/file", "M", "tally.py"),
    ]
    await worker.runs("cp inner/.git/config .git/; cp -r inner/.git/hooks .git/; echo more > inner/file")
    await worker.push()
    await worker.checkout("main")
    assert [path.name for path in outside.iterdir()] == ["private"]

    await worker.runs(f"cd ..; mv {worker.name} moved; ln -s moved {worker.name}")
    with pytest.raises(ToolError, match="is not checked out"):
        await worker.push()
