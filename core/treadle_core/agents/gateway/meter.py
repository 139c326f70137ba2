"""Prices one reply while it streams, so that a reply which is cut off is still charged."""

import re
import time
from decimal import Decimal

from treadle_core.agents.protocol import Estimate, Reservation
from .dialect import Dialect, Reply
from .prices import PriceList

CHARACTERS_PER_TOKEN = 4
# Thinking is billed even where none of it is sent, so a reply's age is all there is to go by.
_TOKENS_A_SECOND = 70
_USUAL_REPLY_TOKENS = 4_000
# A request waits for others to end, rather than make do with less than this.
_ENOUGH_TOKENS = 16_000
_LARGEST_CONTEXT = 1_000_000
# What has the provider add input of its own: a search, or a file or a conversation that it holds.
_MORE_INPUT = re.compile(
    rb'"type": ?"(url|mcp|file_search|(web_search|web_fetch|code_execution|code_interpreter)\w*)"'
    rb'|"(file_id|file_url|fileData|previous_response_id|cachedContent|mcp_servers|googleSearch'
    rb'|google_search|urlContext|web_search_options)": ?["{[]|"image_url": ?({"url": ?)?"http'
)


class CostMeter:
    def __init__(self, dialect: Dialect, body: bytes, prices: PriceList, cached: float) -> None:
        """`cached` is how much of the last request's input was."""
        self._is_open_ended = _MORE_INPUT.search(body) is not None
        self.reply = Reply()
        self._dialect = dialect
        self._size = len(body)
        self._prices = prices
        self._cached = cached
        self._price = prices.price(dialect.model)
        self._token = self._price.of_an_output_token(self._size) * dialect.answers
        self._allowed = dialect.wanted_tokens or dialect.most_tokens
        self._charged = Decimal(0)

    def estimate(self) -> Estimate:
        """No token is shorter than a byte."""
        most_tokens = max(self._size, _LARGEST_CONTEXT * self._is_open_ended)
        return Estimate(
            likely_input=self._price.of_uncached_input(self._size // CHARACTERS_PER_TOKEN),
            most_input=self._price.of_uncached_input(most_tokens),
            likely_output=self._token * min(self._allowed, _USUAL_REPLY_TOKENS),
            enough_output=self._token * min(self._allowed, _ENOUGH_TOKENS),
            most_output=self._token * self._allowed,
        )

    def begin(self, reservation: Reservation) -> None:
        """Lowers the request's allowance to what has been set aside for it."""
        self._reservation, self._began = reservation, time.monotonic()
        if reservation.for_output < self._token * self._allowed:
            affordable = int(reservation.for_output / self._token)
            self._allowed = max(self._dialect.fewest_tokens, affordable)
            self._dialect.allow(self._allowed)

    def charge(self) -> None:
        """Brings the charge up to what the reply has probably used."""
        reply = self.reply
        price = self._prices.price(self._dialect.model, reply.model)
        usage = reply.usage if reply.is_counted else self._likely_usage()
        total = price.of(**usage) * (100 + reply.surcharge_percent) / 100
        guessed = self._dialect.model if price.is_a_guess and total else None
        rest = self._token * max(0, self._allowed - usage.get("output_tokens", 0))
        is_input_known = reply.usage and not self._is_open_ended
        self._reservation.charge(
            total - self._charged,
            guessed_for=guessed,
            to_come=Decimal(0) if reply.is_counted else rest if is_input_known else None,
        )
        self._charged = total

    def _likely_usage(self) -> dict[str, int]:
        reply, read = self.reply, self._size // CHARACTERS_PER_TOKEN
        if reply.error and not reply.characters:
            return reply.usage
        guess = {"input_tokens": read, "cache_read_tokens": int(read * self._cached)}
        by_time = int((time.monotonic() - self._began) * _TOKENS_A_SECOND)
        written = min(self._allowed, max(reply.characters // CHARACTERS_PER_TOKEN, by_time))
        usage = reply.usage or guess
        return usage | {"output_tokens": max(written, usage.get("output_tokens", 0))}
