"""What a model's tokens cost: as the operator has said, or else by the public price list."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from decimal import Decimal
from typing import NamedTuple

from genai_prices import Usage, calc_price
from genai_prices.types import ModelPrice

from treadle_core.config.schema import PriceConfig

# For a model that neither knows. It is meant to be too high.
GUESS = PriceConfig(input=Decimal(15), output=Decimal(75), cached_input=Decimal("1.5"))
_CACHE_WRITE_FACTOR = Decimal("1.25")
# Anthropic's, which is the same for every model.
_SEARCH_FEE = Decimal("0.01")
_DATE = re.compile(r"[-@]20\d\d-?\d\d-?\d\d(-v\d+:\d+)?$")
_ON_BEDROCK = re.compile(r"([a-z-]+\.)?anthropic\.")


class Price(NamedTuple):
    listed: ModelPrice
    is_a_guess: bool = False

    def of(self, web_searches: int = 0, **counts: int) -> Decimal:
        return self.listed.calc_price(Usage(**counts))["total_price"] + web_searches * _SEARCH_FEE

    def of_uncached_input(self, tokens: int) -> Decimal:
        return self.of(input_tokens=tokens, cache_write_tokens=tokens)

    def of_an_output_token(self, input_tokens: int) -> Decimal:
        """Some models cost more after a long input."""
        usage = Usage(input_tokens=input_tokens, output_tokens=1)
        return self.listed.calc_price(usage)["output_price"]


class PriceList:
    def __init__(self, configured: Mapping[str, PriceConfig], model: str | None = None) -> None:
        """`model` is the loop's, which an agent may ask for without the provider in front."""
        self._configured = {name.lower(): price for name, price in configured.items()}
        if model and (own := self._configured.get(model.lower())):
            self._configured[_bare(model.lower())] = own
        self._known: dict[tuple[str, str | None], Price] = {}
        # A company's name for a model, and the model that has answered to it.
        self._aliases: dict[str, str] = {}

    def price(self, asked_for: str, answered: str | None = None) -> Price:
        if answered:
            self._aliases[asked_for] = answered
        if (key := (asked_for, self._aliases.get(asked_for))) not in self._known:
            self._known[key] = next(self._prices(*key), Price(_as_listed(GUESS), is_a_guess=True))
        return self._known[key]

    def _prices(self, asked_for: str, answered: str | None) -> Iterator[Price]:
        names = [name.lower() for name in (asked_for, answered) if name]
        for name in (*names, *map(_bare, names), *map(_family, names)):
            if name in self._configured:
                yield Price(_as_listed(self._configured[name]))
        # Bedrock's replies leave out the region, on which the price depends.
        for name in names if _ON_BEDROCK.match(_bare(names[0])) else reversed(names):
            yield from _from_the_list(name)


def _from_the_list(name: str) -> Iterator[Price]:
    bare, unlabelled = _bare(name), _ON_BEDROCK.sub("", _bare(name))
    on_bedrock = [(bare, "aws")] if bare != unlabelled else []
    for model, provider in (*on_bedrock, (unlabelled, None), (name, "openrouter")):
        with suppress(LookupError):
            yield Price(calc_price(Usage(), model, provider_id=provider).model_price)


def _bare(name: str) -> str:
    """Without a provider in front, as in anthropic/…, or a window behind, as in …[1m]."""
    return name.rpartition("/")[2].partition("[")[0]


def _family(name: str) -> str:
    return _DATE.sub("", _ON_BEDROCK.sub("", _bare(name)))


def _as_listed(price: PriceConfig) -> ModelPrice:
    return ModelPrice(
        input_mtok=price.input,
        output_mtok=price.output,
        cache_read_mtok=price.input if price.cached_input is None else price.cached_input,
        cache_write_mtok=price.input * _CACHE_WRITE_FACTOR,
        cache_write_1h_mtok=price.input * 2,
    )


# Loads the list once, before job processes are forked.
PriceList({}).price("claude-sonnet-4-5").of(input_tokens=1)
