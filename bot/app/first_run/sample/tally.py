"""Splits a bill between friends."""


def split(cents: int, people: int, tip: int = 0) -> list[int]:
    """
    >>> split(1000, 3)
    [334, 333, 333]
    >>> split(1000, 2, tip=15)
    [575, 575]
    """
    each, odd = divmod(cents + cents * tip // 100, people)
    return [each + (person < odd) for person in range(people)]


def as_csv(shares: list[int]) -> str:
    """
    >>> as_csv([334, 333])
    '3.34,3.33'
    """
    return ",".join(f"{share / 100:.2f}" for share in shares)
