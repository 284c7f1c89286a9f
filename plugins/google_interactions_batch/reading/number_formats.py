"""Turns a cell's value and number format into the text that the sheet shows.

Month names and separators are English. Under a format that is not understood here, such as a
fraction, a value is given in full.
"""

import operator
import re
from datetime import date, datetime, time, timedelta
from decimal import ROUND_HALF_UP, Context, Decimal
from functools import lru_cache
from itertools import zip_longest
from typing import Any

_TOKEN = re.compile(
    r'"[^"]*"|[\\_*].|\[[^\]]*\]|general|am/pm|a/p|e[+-]|y+|m+|d+|h+|s+(?:\.0+)?|.', re.I | re.S
)
_CURRENCY = re.compile(r"\[\$([^\]-]*).*")
_ELAPSED = re.compile(r"\[(h+|m+|s+)\]")
_CONDITION = re.compile(r"\[(<=|>=|<>|<|>|=)(-?\d*\.?\d+)\]")
_COMPARISONS = {
    "<=": operator.le,
    ">=": operator.ge,
    "<>": operator.ne,
    "<": operator.lt,
    ">": operator.gt,
    "=": operator.eq,
}
_DIGITS = ("0", "#", "?")
# These two formats depend on the reader's region, so the unambiguous ISO form is used.
_REGIONAL = {"mm-dd-yy": "yyyy-mm-dd", "m/d/yy h:mm": "yyyy-mm-dd hh:mm"}
_MONTHS = "January February March April May June July August September October November December"
_DAYS = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday"
_EXACT = Context(prec=1000, rounding=ROUND_HALF_UP)


def shown_text(value: Any, number_format: str) -> str:
    """Return the text for a number, a truth value, a date, a time or a duration."""
    if isinstance(value, bool):
        return "TRUE" if value else "FALSE"
    sections = _sections(_REGIONAL.get(number_format, number_format))
    if isinstance(value, date | time | timedelta):
        return _moment(value, sections[0]) or str(value)
    # A sheet keeps 15 digits, so it shows 0.1 + 0.2 as 0.3.
    number = Decimal(value if isinstance(value, int) else f"{value:.15g}")
    if not number.is_finite() or re.search(r"[?#0]/[?#\d]", number_format):
        return _in_full(number)
    tokens, shows_its_own_sign = _section_for(number, sections[:3])
    text = _number(abs(number), tokens)
    needs_sign = number < 0 and not shows_its_own_sign and re.search("[1-9]", text)
    return f"-{text}" if needs_sign else text


def shown_string(text: str, number_format: str) -> str:
    """Return text with whatever its format puts around it."""
    tokens = _sections(number_format)[-1]
    return "".join(text if x == "@" else _literal(x) for x in tokens) if "@" in tokens else text


def _section_for(number: Decimal, sections: list[list[str]]) -> tuple[list[str], bool]:
    """Return the first section whose condition holds, and whether it is only for negatives."""
    if len(sections) > 1 and "@" in sections[-1]:  # That one is for text.
        sections = sections[:-1]
    implied = {1: [], 2: [(">=", "0"), ("<", "0")], 3: [(">", "0"), ("<", "0")]}[len(sections)]
    written = [next(filter(None, map(_CONDITION.fullmatch, tokens)), None) for tokens in sections]
    if any(written):  # The last section then takes all the other numbers.
        implied = implied[: len(sections) - 1]
    for tokens, own, default in zip_longest(sections, written, implied):
        if (condition := own.groups() if own else default) is None:
            return tokens, False
        sign, bound = condition[0], Decimal(condition[1])
        if _COMPARISONS[sign](number, bound):
            return tokens, sign == "<" and bound <= 0
    return ["General"], False


@lru_cache(maxsize=256)
def _sections(number_format: str) -> list[list[str]]:
    """Split a format into its tokens for positive numbers, negative ones, zero and text."""
    sections: list[list[str]] = [[]]
    for token in _TOKEN.findall(number_format or "General"):
        if token == ";":
            sections.append([])
        else:
            sections[-1].append(token)
    return sections


def _literal(token: str) -> str:
    if token[0] == "[":  # A colour, a language or a currency.
        return currency[1] if (currency := _CURRENCY.fullmatch(token)) else ""
    if token[0] in "_*":  # Padding.
        return ""
    return token[1:-1] if token[0] == '"' else token.removeprefix("\\")


def _in_full(number: Decimal) -> str:
    return f"{number:f}" if -10 < number.adjusted() < 21 else f"{number.normalize():E}"


def _number(number: Decimal, tokens: list[str]) -> str:
    if not any(token in _DIGITS for token in tokens):
        whole = (_in_full(number) if x.lower() in ("general", "@") else _literal(x) for x in tokens)
        return "".join(whole).strip()
    number = number.scaleb(2 * tokens.count("%"))
    exponent = ""
    if marker := next((x for x in tokens if x.lower() in ("e+", "e-")), None):
        tokens, after = tokens[: tokens.index(marker)], tokens[tokens.index(marker) + 1 :]
        decimals = sum(x in _DIGITS for x in tokens[tokens.index(".") :]) if "." in tokens else 0
        power = Context(decimals + 1, ROUND_HALF_UP).plus(number).adjusted() if number else 0
        mantissa = tokens[: tokens.index(".")] if "." in tokens else tokens
        if "#" in mantissa:  # Engineering notation, such as ##0.0E+0.
            power -= power % sum(x in _DIGITS for x in mantissa)
        number = number.scaleb(-power)
        sign = "-" if power < 0 else marker[1].strip("-")
        exponent = f"{marker[0]}{sign}{abs(power):0{after.count('0')}}"
    places = [index for index, token in enumerate(tokens) if token in _DIGITS] or [0]
    # Each trailing comma divides the number by 1,000.
    number = number.scaleb(-3 * tokens[places[-1] :].count(","))
    point = tokens.index(".") if "." in tokens else len(tokens)
    grouped = "," in tokens[places[0] : min(point, places[-1])]
    left, right = ([x for x in side if x != ","] for side in (tokens[:point], tokens[point + 1 :]))
    step = Decimal(1).scaleb(-sum(token in _DIGITS for token in right))
    units, _, fraction = f"{number.quantize(step, context=_EXACT):f}".partition(".")
    text = _fill_units(units.lstrip("0"), left, grouped)
    if point < len(tokens):
        digits = iter(fraction.rstrip("0").ljust(right.count("0"), "0"))
        text += "." + "".join(next(digits, "") if x in _DIGITS else _literal(x) for x in right)
    return (text + exponent).strip()


def _fill_units(units: str, tokens: list[str], grouped: bool) -> str:
    """Put digits in their places from the right. The first place takes all that are left over."""
    units = units.rjust(tokens.count("0"), "0")
    if grouped:
        units = re.sub(r"(?<=\d)(?=(\d{3})+$)", ",", units)
    digits, places_left, pieces = list(units), sum(token in _DIGITS for token in tokens), []
    for token in reversed(tokens):
        if token not in _DIGITS:
            pieces.append(_literal(token))
        elif places_left := places_left - 1:
            pieces.append(digits.pop() if digits else "")
        else:
            pieces.append("".join(digits))
            digits = []
    return "".join(reversed(pieces)) + "".join(digits)


def _moment(value: date | time | timedelta, tokens: list[str]) -> str | None:
    """Format a date or a time. Returns None if the format has no field for one."""
    codes = [token.lower() for token in tokens]
    fields = [i for i, code in enumerate(codes) if code[0] in "ymdhs" or _ELAPSED.fullmatch(code)]
    if not fields:
        return None
    moment = _as_datetime(value)
    if not any(code.startswith("s") and "." in code for code in codes):
        moment = moment.replace(microsecond=0) + timedelta(seconds=round(moment.microsecond / 1e6))
    twelve_hours = "am/pm" in codes or "a/p" in codes
    pieces = [_literal(token) for token in tokens]
    letters = ["", *(codes[index].strip("[")[0] for index in fields), ""]
    for index, before, after in zip(fields, letters, letters[2:], strict=False):
        code = codes[index]
        if code[0] == "[":
            unit = {"h": 3600, "m": 60, "s": 1}[code[1]]
            seconds = (moment - _as_datetime(time())).total_seconds()
            pieces[index] = f"{int(seconds / unit):0{len(code) - 2}}"
        elif code in ("m", "mm") and (before == "h" or after == "s"):
            pieces[index] = f"{moment.minute:0{len(code)}}"
        else:
            pieces[index] = _field(moment, code, twelve_hours)
    for index, code in enumerate(codes):
        if code in ("am/pm", "a/p"):
            pieces[index] = code.upper().split("/")[moment.hour >= 12]
    return "".join(pieces).strip()


def _as_datetime(value: date | time | timedelta) -> datetime:
    day_zero = datetime(1899, 12, 31)
    if isinstance(value, timedelta):
        return day_zero + value
    if isinstance(value, time):
        return datetime.combine(day_zero, value)
    return value if isinstance(value, datetime) else datetime.combine(value, time())


def _field(moment: datetime, code: str, twelve_hours: bool) -> str:
    code, point, zeros = code.partition(".")
    letter, length = code[0], len(code)
    if letter == "y":
        return f"{moment.year % 100:02}" if length <= 2 else str(moment.year)
    if letter == "m" and length > 2:
        return _MONTHS.split()[moment.month - 1][: {3: 3, 5: 1}.get(length)]
    if letter == "d" and length > 2:
        return _DAYS.split()[moment.weekday()][: {3: 3}.get(length)]
    hour = (moment.hour % 12 or 12) if twelve_hours else moment.hour
    number = {"m": moment.month, "d": moment.day, "h": hour, "s": moment.second}[letter]
    return f"{number:0{min(length, 2)}}{point}" + f"{moment.microsecond:06}"[: len(zeros)]
