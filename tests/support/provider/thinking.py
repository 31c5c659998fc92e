"""Signed thinking. A signature needs no memory, so one provider accepts what another wrote."""

from dataclasses import replace

from .request import Block, digest, extend_prefix


def signed(text, request):
    return Block("assistant", "thinking", text, signature=f"{digest(text)}.{request.prefixes[-1]}")


def is_authentic(block):
    return block.signature.startswith(f"{digest(block.text)}.")


def stale_positions(request):
    """The indexes of thinking blocks that were written after some other prefix.

    A stale block is left out of the prefix, since what was thought after dropping it never saw it.
    """
    prefix = request.prefixes[0]
    for index, block in enumerate(request.blocks):
        if block.kind == "thinking" and not block.signature.endswith(f".{prefix}"):
            yield index
        else:
            prefix = extend_prefix(prefix, block)


def as_model_sees(request):
    """The request without its stale thinking, if it asks for that to be dropped."""
    if request.thinking.get("block_binding", {}).get("prefix_mismatch_behavior") != "drop_block":
        return request
    stale = set(stale_positions(request))
    return replace(
        request,
        blocks=tuple(block for index, block in enumerate(request.blocks) if index not in stale),
        cache_points=tuple(point - sum(index < point for index in stale) for point in request.cache_points),
    )
