"""The guard and the rule on where addresses come from, as pure functions. Nothing is dialled."""

import pytest

from skills.web.addresses import is_listed, is_public, looks_private, parsed
from skills.web.provenance import was_given
from storage import steps as s
from storage.chat import Person
from storage.parts import Call, Line, Opaque, Text
from tests.tools import ANN

NOT_PUBLIC = """127.0.0.1 0.0.0.0 10.1.2.3 172.16.0.1 192.168.1.1 169.254.169.254 100.100.100.200
    168.63.129.16 192.0.0.192 224.0.0.1 255.255.255.255 :: ::1 fe80::1%eth0 fd00:ec2::254
    fec0::1 ff02::1 ::127.0.0.1
    ::ffff:10.0.0.1 64:ff9b::a00:1 64:ff9b:1::1 2002:7f00:1:: 2001::1 2130706433 localhost"""


def test_only_addresses_on_the_open_internet_are_public():
    assert [address for address in NOT_PUBLIC.split() if is_public(address)] == []
    assert all(map(is_public, ["93.184.216.34", "2606:2800:220:1::1", "64:ff9b::5db8:d822"]))


@pytest.mark.parametrize(
    "text", ["file:///a", "a.test", "http://", "http://me:pw@a.test", "http://[x", "http://a.test:99999"]
)
def test_what_is_not_a_plain_web_address_is_refused(text):
    assert parsed(text) is None


@pytest.mark.parametrize(
    ("url", "listed"),
    [
        ("https://DOCS.test/a", True),
        ("https://a.b.corp.test", True),
        ("http://wiki:8080", True),
        ("http://[::1]:81", True),
        ("http://wiki", False),
        ("https://notcorp.test", False),
        ("https://docs.test.other.test", False),
        ("https://other.test/docs.test", False),
    ],
)
def test_listed_hosts(url, listed):
    assert is_listed(parsed(url), ["docs.test", "*.corp.test", "wiki:8080", "[::1]"]) == listed


def said(text, author=ANN):
    return s.Said("C1", "m1", author, text, "request")


def wrote(tool, **arguments):
    return s.Replied((Call("c1", tool, arguments),), "tools")


def gave(*links):
    return s.Finished("c1", "succeeded", links=tuple(str(parsed(link)) for link in links))


def given(url, *steps, origin="mention"):
    return was_given(parsed(url), steps, origin)


@pytest.mark.parametrize(
    ("text", "url"),
    [
        ("see https://a.test/x?y=1.", "https://a.test/x?y=1"),
        ("see [this](https://a.test/x), please", "https://a.test/x#part"),
        ("[https://a.test/x](https://a.test/y)", "https://a.test/y"),
        ("(<https://a.test/Go_(game)>)", "https://a.test/Go_(game)"),
        ("research acme.test!", "https://acme.test/"),
        ("**https://a.test/café**", "https://a.test/caf%C3%A9"),
    ],
)
def test_an_address_in_a_members_message_is_given_but_nothing_added_to_it(text, url):
    assert given(url, said(text))
    assert not given(str(parsed(url).extend_query(data="1")), said(text))
    assert not given(url, said(text, Person("slack", "U9", "Gus", standing="guest")))


def test_earlier_messages_count_if_a_member_wrote_them():
    robo = Person("slack", "B1", "Robo", standing="bot")
    earlier = s.Gathered(1, (Line("1", ANN, "https://a.test/ann"), Line("2", robo, "https://a.test/robo")))
    assert given("https://a.test/ann", earlier)
    assert not given("https://a.test/robo", earlier)


def test_a_request_that_a_model_wrote_for_another_task_gives_nothing():
    steps = s.Said("", "", ANN, "read https://a.test/1", "request"), said("and https://a.test/2")
    assert not given("https://a.test/1", *steps, origin="handoff")
    assert given("https://a.test/2", *steps, origin="handoff")
    assert given("https://a.test/1", *steps, origin="cli")


@pytest.mark.parametrize(
    ("writing", "link"),
    [
        (wrote("comment", body="see https://a.test/plans"), "https://a.test/plans"),
        (wrote("comment", body="[x](https://a&#46;test/plans)"), "https://a.test/plans/?from=forge"),
        (wrote("comment", body={"parts": ["a.test?d=plans"]}), "https://a.test/?d=plans&from=forge"),
        (wrote("web_search", query="plans.a.test"), "https://plans.a.test/"),
        (wrote("web_search", query="our secret plans"), "https://a.test/find?q=our+secret+plans"),
        (wrote("web_fetch", url="https://b.test/?u=https%3A%2F%2Fa.test%2Fplans"), "https://a.test/plans"),
    ],
)
def test_an_address_that_the_model_wrote_and_read_back_is_not_given(writing, link):
    assert not given(link, writing, gave(link))
    assert given(link, gave(link), writing, gave(link))


def test_naming_a_site_does_not_spoil_its_links():
    link = "https://acme.test/docs/start"
    assert given(link, wrote("web_search", query="site:acme.test docs"), gave(link))
    assert given(link, wrote("web_fetch", url="https://acme.test/docs"), gave(link))


def test_the_providers_own_search_gives_its_results_but_not_its_query():
    search = Opaque({"type": "server_tool_use", "input": {"query": "a.test/plans"}})
    links = ("https://a.test/plans", "https://b.test/news")
    reply = s.Replied((search, Text("See https://b.test/news")), "end", links=links)
    assert [given(link, reply) for link in links] == [False, True]


def test_an_address_is_found_beside_long_text_that_nearly_is_one():
    junk = "a.test " + "a." * 500_000 + " " + "a/" * 500_000
    assert given("https://a.test/x", said(junk), wrote("write_file", content=junk), gave("https://a.test/x"))


@pytest.mark.parametrize(
    "host", ["10.0.0.1", "127.1", "0x7f.1", "2130706433", "[fd00::1]", "localhost.", "wiki", "db.internal"]
)
def test_a_private_host_is_known_without_a_look_up(host):
    assert looks_private(parsed(f"http://{host}/"))


@pytest.mark.parametrize("host", ["example.org", "internal.example.org", "8.8.8.8", "[2606:4700::1111]"])
def test_other_hosts_do_not_look_private(host):
    assert not looks_private(parsed(f"http://{host}/"))
