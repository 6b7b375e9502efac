"""The error whose text every surface shows to whoever asked. `bot.refusals` has its kinds."""


class Refusal(Exception):
    status = 409
