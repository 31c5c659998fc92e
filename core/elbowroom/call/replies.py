"""Makes the `Reply` with which an integration finishes a call."""

from elbowroom.history.entries import N
from elbowroom.messages.formats import usage
from elbowroom.messages.formats.access import fields
from elbowroom.turn import Reply


def reply_from(message: N | None, response: object) -> Reply[N]:
    """`response` holds the usage and the stop reason: a provider's body or SDK object, or a message's fields."""
    raw = fields(response)
    tokens = usage.tokens_in(raw)
    return Reply(
        message,
        input_tokens=tokens.input,
        output_tokens=tokens.output,
        is_cut_off=usage.is_cut_off(raw),
        ran_out_of_window=usage.ran_out_of_window(raw),
        cache_read_tokens=tokens.cache_read,
        cache_write_tokens=tokens.cache_write,
        model=usage.model_in(raw),
    )
