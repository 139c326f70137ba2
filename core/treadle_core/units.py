"""Money, time and counts, as people type and read them."""

import re
from datetime import UTC, datetime, time, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

_SECONDS = {"s": 1, "m": 60, "h": 3600}
_SPAN = r"(\d{1,7}(?:\.\d+)?) ?(s(?:ec(?:ond)?s?)?|m(?:in(?:ute)?s?)?|h(?:(?:ou)?rs?)?) ?"


def parse_count(text: str) -> int:
    if not re.fullmatch(r"[0-9]{1,12}", text) or int(text) == 0:
        raise ValueError("needs a whole number above 0, such as 10")
    return int(text)


def parse_usd(text: str) -> Decimal:
    amount = re.fullmatch(r"\$?([0-9]{1,12}(?:\.[0-9]*)?|\.[0-9]+) ?(?:\$|usd)?", text.lower())
    if not amount or Decimal(amount[1]) == 0:
        raise ValueError("needs an amount of dollars above 0, such as 5 or 2.50")
    return Decimal(amount[1])


def parse_duration(text: str) -> timedelta:
    spans = re.findall(_SPAN, text.lower()) if re.fullmatch(f"(?:{_SPAN})+", text.lower()) else []
    seconds = sum(float(amount) * _SECONDS[unit[0]] for amount, unit in spans)
    if not timedelta(seconds=seconds):
        raise ValueError("needs a time with a unit, such as 90s, 30m or 2h")
    return timedelta(seconds=seconds)


def parse_size(text: str) -> int:
    """In bytes. As with Docker and systemd, a G is 1,024 M."""
    found = re.fullmatch(r"([0-9]{1,9}(?:\.[0-9]+)?) ?([kmgt])(?:i?b)?", text.lower())
    if not found or not float(found[1]):
        raise ValueError("needs a size with a unit, such as 512M or 8G")
    return int(float(found[1]) * 1024 ** " kmgt".index(found[2]))


def parse_number(text: str) -> Decimal:
    plain = text.strip().replace("−", "-")
    if not re.fullmatch(
        r"[-+]?([0-9]{1,40}\.?[0-9]{0,60}|\.[0-9]{1,60})([eE][-+]?[0-9]{1,2})?", plain
    ):
        raise ValueError("needs a plain number, such as 0.25")
    return Decimal(plain)


def number(value: Decimal) -> str:
    """Six digits, and all those of a whole number."""
    return f"{value:,.0f}" if 1e5 <= abs(value) < 1e15 else f"{float(value):,.6g}"


def dollars(stored: float | None) -> Decimal:
    """From a column, where a sum of no rows is None."""
    return Decimal(f"{stored or 0:.8f}")


def usd(amount: Decimal) -> str:
    """Cents, with more digits only where cents would read as nothing."""
    return f"${amount:.4f}" if 0 < amount < Decimal("0.01") else f"${amount:,.2f}"


def duration(span: timedelta) -> str:
    minutes, seconds = divmod(max(0, round(span.total_seconds())), 60)
    hours, minutes = divmod(minutes, 60)
    parts = [(hours, "h"), (minutes, "m")] if hours else [(minutes, "m"), (seconds, "s")]
    return " ".join(f"{amount}{unit}" for amount, unit in parts if amount) or "0s"


def count(amount: int, noun: str, plural: str | None = None) -> str:
    return f"{amount:,} {noun if amount == 1 else plural or noun + 's'}"


def size(in_bytes: int) -> str:
    for unit, name in ((10**12, "TB"), (10**9, "GB"), (10**6, "MB")):
        if in_bytes >= unit:
            return f"{in_bytes / unit:.1f} {name}"
    return f"{in_bytes / 1000:.0f} kB"


def size_as_typed(in_bytes: int) -> str:
    """The way that config.toml has it."""
    power = min(4, max(1, (in_bytes.bit_length() - 1) // 10))
    return f"{in_bytes / 1024**power:.4g}{' KMGT'[power]}"


def midnight(now: datetime, timezone: str, days_on: int = 0) -> datetime:
    zone = ZoneInfo(timezone)
    return datetime.combine(now.astimezone(zone).date() + timedelta(days=days_on), time(), zone)


def moment(at: datetime) -> str:
    return f"{at.astimezone(UTC):%-d %b %H:%M} UTC"
