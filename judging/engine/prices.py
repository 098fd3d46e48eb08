"""What a model's tokens cost."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from ipaddress import ip_address
from urllib.parse import urlsplit

from judging.connections import ModelSettings

_MILLION = 1_000_000
# Rates step up for long prompts. They are looked up per band of this many tokens.
_BAND = 8000


@dataclass(frozen=True)
class Price:
    model: ModelSettings
    # The project's own rates, in dollars per million input and output tokens.
    own: tuple[float, float] | None

    @classmethod
    def of(cls, model: ModelSettings, prices: Mapping[str, tuple[float, float]]) -> "Price":
        """The longest of the project's names that is part of the model's wins over the price list."""
        names = [name for name in prices if name.lower() in model.model.lower()]
        return cls(model, prices[max(names, key=len)] if names else None)

    def _rates(self, input_tokens: int = 0) -> tuple[float, float] | None:
        provider = self.model.provider
        if self.own or provider.local:
            return self.own
        return _listed(self.model.model, provider.price_list, input_tokens // _BAND)

    @property
    def priced(self) -> bool:
        return self._rates() is not None

    @property
    def local(self) -> bool:
        """It has no price and runs on the user's own machine."""
        return not self.priced and (self.model.provider.local or _is_loopback(self.model.url))

    def cost(self, input_tokens: int, output_tokens: int) -> float | None:
        """Of one call, in dollars. None is unknown, which is not free."""
        if rates := self._rates(input_tokens):
            return (input_tokens * rates[0] + output_tokens * rates[1]) / _MILLION
        return 0.0 if self.model.provider.local else None


def _is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


@lru_cache(maxsize=1000)
def _listed(model: str, price_list: str | None, band: int) -> tuple[float, float] | None:
    from genai_prices import Usage, calc_price

    tokens = band * _BAND + 1
    try:
        price = calc_price(Usage(input_tokens=tokens, output_tokens=1), model, provider_id=price_list)
    except LookupError:
        return None
    return float(price.input_price * _MILLION / tokens), float(price.output_price * _MILLION)
