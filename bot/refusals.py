"""Why something a person asked for was not done. The text is for that person, on any surface."""


class Refusal(Exception):
    status = 409


class Invalid(Refusal):
    status = 400


class Forbidden(Refusal):
    status = 403


class Missing(Refusal):
    status = 404
