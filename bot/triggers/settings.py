from storage.settings import Table


class Schedule(Table):
    agent: str


class Watch(Table):
    agent: str


class Rule(Table):
    agent: str
