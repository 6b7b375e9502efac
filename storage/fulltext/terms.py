"""Turns a text into the terms that it is indexed and looked for by. Pure."""

import unicodedata
from collections.abc import Set
from datetime import UTC, datetime
from functools import lru_cache

import regex
from Stemmer import Stemmer  # type: ignore[import-not-found]

LONGEST_TERM = 40
MOST_TERMS = 32
"""In one query."""

_UNSPACED = "".join(
    rf"\p{{{script}}}"
    for script in ("Han", "Hiragana", "Katakana", "Hangul", "Thai", "Lao", "Khmer", "Myanmar", "Tibetan")
)
_WORD = regex.compile(
    rf"([[{_UNSPACED}ー]&&[\p{{L}}\p{{M}}]]+)|([[\p{{L}}\p{{M}}\p{{N}}]--[{_UNSPACED}]]+)", regex.V1
)
_ACCENT = regex.compile(r"(?<=[\p{Latin}\p{Greek}\p{Arabic}\p{Hebrew}])\p{Mn}+")
_CYRILLIC, _HAN = regex.compile(r"\p{Cyrillic}"), regex.compile(r"\p{Han}")
_COMMON_WORDS = """
    a about after again all also am an and any are as at be because been before being both but by can could d
    did didn do does doesn doing don during each for from had has have having he her here hers herself him
    himself his how i if in into is isn it its itself just ll m me more most my myself no nor not of on or
    other our ours re s she should so some such t than that the their theirs them then there these they this
    those through to too ve very was wasn we were what when where which while who whom whose why will with
    would you your yours
"""
_COMMON = frozenset(_COMMON_WORDS.split())
_IRREGULAR_FORMS = """
    become:became begin:began,begun bend:bent bind:bound bite:bitten blow:blew,blown break:broke,broken
    bring:brought build:built burn:burnt buy:bought catch:caught choose:chose,chosen come:came deal:dealt
    dig:dug draw:drew,drawn drink:drank,drunk drive:drove,driven eat:ate,eaten fall:fell,fallen feed:fed
    feel:felt fight:fought find:found fly:flew,flown forget:forgot,forgotten freeze:froze,frozen
    get:got,gotten give:gave,given go:went,gone,goes grow:grew,grown hang:hung hear:heard hide:hid,hidden
    hold:held keep:kept know:knew,known lay:laid lead:led learn:learnt leave:left lend:lent lose:lost
    make:made mean:meant meet:met pay:paid ride:rode,ridden ring:rang,rung rise:risen run:ran say:said
    see:saw,seen seek:sought sell:sold send:sent shake:shook,shaken shoot:shot show:shown sing:sang,sung
    sink:sank,sunk sit:sat sleep:slept speak:spoke,spoken spend:spent stand:stood steal:stole,stolen
    stick:stuck strike:struck swim:swam,swum take:took,taken teach:taught tear:tore,torn tell:told
    think:thought throw:threw,thrown understand:understood wake:woke,woken wear:wore,worn win:won
    write:wrote,written child:children foot:feet man:men mouse:mice person:people tooth:teeth woman:women
"""
_BASE_FORM = {
    form: base
    for base, forms in (entry.split(":") for entry in _IRREGULAR_FORMS.split())
    for form in forms.split(",")
}
"""A stemmer only cuts endings, so it would never match "what did we buy" with "we bought"."""
_MONTHS = "january february march april may june july august september october november december"


def terms(text: str) -> list[str]:
    """Lists a text's terms in order: stems of words, and pairs of characters where a script has no spaces."""
    found: list[str] = []
    for unspaced, word in _WORD.findall(unicodedata.normalize("NFKC", text).casefold()):
        if unspaced:
            found += _pairs(unspaced)
        elif word not in _COMMON:
            found.append(_stem(word[:LONGEST_TERM]))
    return found


def of_day(at: int) -> list[str]:
    """Gives the terms by which a question may name the day of this time."""
    day = datetime.fromtimestamp(at / 1000, UTC)
    return [str(day.day), _stem(_MONTHS.split()[day.month - 1]), str(day.year)]


def of_query(query: str) -> list[str]:
    """Lists each term of a query once."""
    return list(dict.fromkeys(terms(query)))[:MOST_TERMS]


def words_of_query(query: str) -> tuple[list[str], list[str]]:
    """Splits a query for an index with a stemmer of its own: into words, and pairs that it cannot find."""
    found = _WORD.findall(unicodedata.normalize("NFKC", query).lower())
    words = dict.fromkeys(word for _, word in found if word and word not in _COMMON)
    pairs = dict.fromkeys(pair for unspaced, _ in found if unspaced for pair in _pairs(unspaced))
    return list(words)[:MOST_TERMS], list(pairs)[:MOST_TERMS]


def excerpt(text: str, query: Set[str], most: int) -> str:
    """Cuts a text down to the stretch that holds the most of a query's terms."""
    if len(text) <= most:
        return text
    starts = range(0, len(text) - most // 2, most // 2)
    start = max(starts, key=lambda at: len(query & set(terms(text[at : at + most]))))
    return f"{'…' * bool(start)}{text[start : start + most]}{'…' * (start + most < len(text))}"


def _pairs(run: str) -> list[str]:
    """A Han character is often a word by itself, so it is a term too."""
    return [run[at : at + 2] for at in range(len(run) - 1)] + _HAN.findall(run) or [run]


@lru_cache(maxsize=20_000)
def _stem(word: str) -> str:
    plain = unicodedata.normalize("NFC", _ACCENT.sub("", unicodedata.normalize("NFD", word)))
    return str(
        _stemmer("russian" if _CYRILLIC.match(word) else "english").stemWord(_BASE_FORM.get(plain, plain))
    )


@lru_cache
def _stemmer(language: str) -> Stemmer:
    return Stemmer(language, 0)
