"""What a provider with a prompt cache would have charged."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate
from typing import Any

from elbowroom.integration import Prices


class PromptCache:
    """It holds every prefix of every request, for `lifetime` seconds after that was last used."""

    def __init__(self, lifetime: float) -> None:
        self._lifetime, self._last_used = lifetime, dict[int, float]()

    def read(self, parts: Sequence[Hashable], sizes: Sequence[int], now: float) -> int:
        """How many of a request's tokens it has. It then has them all."""
        prefixes = list(accumulate(parts, lambda prefix, part: hash((prefix, part)), initial=0))[1:]
        ages = (now - self._last_used.get(prefix, -math.inf) for prefix in prefixes)
        cached = sum(size for size, age in zip(sizes, ages, strict=True) if age <= self._lifetime)
        self._last_used |= dict.fromkeys(prefixes, now)
        return cached


@dataclass
class Bill:
    prices: Prices
    model: str | None = None
    cost: float = 0.0
    """In uncached input tokens."""
    dollars: float | None = 0.0
    """None if the model's price is not known."""

    def add(self, cached: int, fresh: int, output: int) -> None:
        """One call. Whatever the cache lacked is written to it."""
        prices = self.prices
        is_dear = prices.step is not None and cached + fresh > prices.step
        self.cost += (prices.read * cached + prices.write * fresh + prices.output * output) * (2 if is_dear else 1)
        if self.dollars is None or (listed := _listed_price(self.model)) is None:
            self.dollars = None
            return
        from genai_prices import Usage

        written = fresh if prices.write > 1 else 0
        usage = Usage(
            input_tokens=cached + fresh, cache_read_tokens=cached, cache_write_tokens=written, output_tokens=output
        )
        self.dollars += float(listed.calc_price(usage)["total_price"])


@lru_cache(maxsize=256)
def _listed_price(model: str | None) -> Any:
    """From the table that comes with genai-prices. Nothing is fetched."""
    from genai_prices import Usage, calc_price

    for provider in (None, "aws") if model else ():  # Bedrock's ids do not say whose they are.
        try:
            return calc_price(Usage(), model or "", provider_id=provider).model_price
        except LookupError:
            continue
    return None
