"""The error whose text every surface shows to whoever asked. `bot.core.refusals` has its kinds."""


class Refusal(Exception):
    status = 409
