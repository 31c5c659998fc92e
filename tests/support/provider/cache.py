"""A prompt cache that never expires and has no minimum size."""


class PrefixCache:
    """A request with cache markers is stored only up to each marker. One with none has every prefix stored."""

    def __init__(self):
        self._stored = set()

    def read(self, request):
        """How many of the request's tokens are already stored."""
        hits = (n for n in range(_reach(request), -1, -1) if (request.model, request.prefixes[n]) in self._stored)
        return next((request.prefix_tokens[n] for n in hits), 0)

    def write(self, request):
        """Stores the request, and returns how many tokens that adds to the `cached` ones."""
        points = request.cache_points or range(len(request.prefixes))
        self._stored.update((request.model, request.prefixes[n]) for n in points)
        return request.prefix_tokens[_reach(request)] - request.cached


def _reach(request):
    return max(request.cache_points, default=len(request.blocks))
