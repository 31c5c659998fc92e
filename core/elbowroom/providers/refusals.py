"""Tells a request or a file that was too large from other refusals, and reads the sizes that the refusal states.

Neither the status nor a keyword settles it: Bedrock's "Too many tokens" is a rate limit, and so is a 413 from Groq.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Overflow:
    kind: str
    """One of `tokens`, `allowance` (a minute's), a key of `CAPS`, or `image` or `document` for a single file."""
    limit: int | None = None
    size: int | None = None
    """The true size of the prompt."""
    reply: int | None = None
    """The tokens that were asked for the reply, where they count against the limit."""
    pixels: int | None = None
    """The longest side that an image may have."""


def _any(*wordings: str) -> re.Pattern[str]:
    """In a wording, `#` captures a number, and `~` skips a few words of the same sentence."""
    pattern = "|".join(wordings).replace("#", r"(?<![\d,])(\d{1,3}(?:,\d{3}){1,4}|\d{1,15})(?!\d)")
    return re.compile(pattern.replace("~", r"[^.\n]{0,60}?"))


_LOOK_ALIKE = _any(
    r"rate.?limit|throttl|quota|too many requests|resource.exhausted|please wait|\b(?:status|error code:) 429\b",
    r"(?:tokens|requests|bytes) per (?:min|hour|day)|\btp[md]\b|\b(?:daily|monthly)\b|(?:more|insufficient) credits",
    # One value is too large, and a shorter history would not help.
    r"string_above_max_length|number of output tokens for|exceeds~max(?:imum)? output (?:length|tokens)",
    r"max_(?:completion_|output_)?tokens\W{0,3}\d* (?:is too large|cannot be greater)",
)
_BEYOND_DOUBT = _any(r"context_length_exceeded|prompt is too long|maximum context length")
_ALLOWANCE = _any(r"(?:tokens per min|\bi?tpm\b|input_token_count)~\blimit:? #", r"# (?:input )?tokens per min")
_REQUESTED = _any(r"requested:? \W?#")
_NOT_THE_PROMPT = _any(r"output tokens per min|\botpm\b|tokens per (?:hour|day)|\btp[dh]\b|perday")

_ONE_FILE = {
    "image": _any(
        r"image (?:file |size )?(?:exceeds|is too large|too large)|image dimensions?~exceed|maximum image size",
        r"(?:could not|unable to) process (?:input )?image|uploaded an unsupported image|not represent a valid image",
        r"image_parse_error|invalid_image(?:_format)?\b|image_too_large|image does not match the provided media type",
    ),
    "document": _any(
        r"(?:document|pdf|file) (?:size )?(?:exceeds(?!~pages?\b)|is too large)|maximum (?:document|file) size",
        r"pdf specified (?:was not valid|is password)|could not process pdf|document has no pages",
    ),
}
_FILE_BYTES = _any(r"> # bytes")
_FILE_MEGABYTES = re.compile(r"(?<![\d.])(\d{1,4}(?:\.\d{1,2})?) ?mi?b\b")
_PIXELS = _any(r"# ?(?:pixels|px)")

_CAPS = {
    "pages_and_images": _any(r"pages \+ \d+ images > #"),
    "documents_and_images": _any(r"images and documents: \d+ \+ \d+ > #"),
    "pages": _any(
        r"(?:at most|maximum of|up to|more than) # (?:pdf |document )?page",
        r"page limit(?: of #)?|too many (?:pdf )?pages",
    ),
    "documents": _any(
        r"(?:at most|maximum of|up to|more than) # (?:document|file|pdf)",
        r"too many (?:documents|pdfs)|number of (?:documents|files)~(?:exceed|allowed|limit)",
    ),
    "images": _any(
        r"too (?:many|much) (?:images|media)|(?:number of|maximum) images~(?:exceed|allowed|limit)",
        r"(?:at most|maximum of|up to|more than) \d+ image|exceed~(?:number of images|image count)",
    ),
}
"""A wording that holds no number leaves it to `_COUNT_LIMIT`."""
_COUNT_LIMIT = _any(
    r"(?:at most|maximum of|up to|more than) # image",
    r"(?:images|documents|files|pages)[^.\n]{0,40}?[ .,(]+(?:max|maximum|limit)(?: allowed| is| of|[ :]){1,4}#",
    r"number of images \(#\)",
)
# Anthropic allows only small images in a request that has more than this.
_MANY_IMAGES = 20
_TOKENS = _any(
    r"context.?(?:length|window|size|limit)?.?(?:exceeded|overflow)|exceed_context|too_many_prompt_tokens",
    r"(?:exceed|longer than|larger than|greater than|too (?:long|large) for|not fit)~"
    r"(?:context.(?:length|window|size|limit)|model.len|sequence length|model's (?:max|context))",
    r"context (?:length|window|size|limit)~(?:exceed|is full|is only)|maximum (?:context|prompt) length",
    r"\b(?:prompt|input|messages|conversation|context)(?: is| was| are)? too (?:long|large)",
    r"\b(?:prompt|input|total|message) (?:tokens?|length)~(?:exceed|too (?:long|large))|exceeded model token limit",
    r"too many (?:input |prompt )?tokens|reduce the length of the (?:messages|prompt|input)|range of input length",
    r"tokens \+ .max_new_tokens. must be|number of tokens~exceed|tokens in request more than",
    r"\b(?:prompt|input) exceeds~(?:length|tokens)|token limit exceeded",
    r"maximum allowed input length|configured context size|loaded with context length of only",
    # Old vLLM derives max_tokens from what the prompt leaves of the window.
    r"max_tokens must be at least 1, got -\d",
)
_BYTES = _any(
    r"(?:request|payload|entity|body)[ _]?(?:is )?too[ _]?(?:large|big)|\b(?:status|error code:|http) 413\b",
    r"(?:request|payload|body)(?: size)? exceed~(?:size|bytes|limit)|too many total text bytes",
    r"total referenced files bytes|total image size is",
)
_BYTE_LIMIT = _any(r"limit\W{1,4}(?:of )?# bytes")

_SUM = _any(r"# \+ # > #")
_INPUT_LIMIT = _any(
    r"tokens > # max",
    r"configured limit of #",
    r"input token count~allowed \(?#",
    r"prompt token count~limit of #",
    r"max\w* (?:allowed )?(?:prompt|input) (?:length|tokens)(?: is| of|:)? \(?#",
    r"input length should be \[1, #",
)
_WINDOW = _any(
    r"(?:context.(?:length|window|size|limit)|model.len\w*|sequence length|token limit)(?: is| of| only|[ :=(]){1,4}#",
    r"\bn_ctx\W{1,4}#",
    r"# maximum context",
    r"must be <= #",
    r"(?:while limit is|limit for this model is) #",
)
_SIZE = _any(
    r"# (?:tokens )?(?:in the messages|in your prompt|from the input|of text input)(?!, \d+ (?:of|in the func))",
    r"(?:too long:|resulted in|(?:request|prompt) (?:contains|has)|current length is|token count of) #",
    r"(?:given|requested): #",
    r"(?:request|input|token count|prompt) \((?:length )?#",
    r"n_prompt_tokens\W{1,4}#",
)
_REPLY = _any(
    r"# (?:tokens )?(?:in|for) the (?:completion|output)",
    r"requested # output",
    r"# .max_new_tokens",
    r"\(# > \d+ - \d+\)",
)

_ACCOUNT = _any(
    r"\b(?:status|error code:) (?:40[123]|429)\b|rate.?limit|throttl|quota",
    r"authenticationerror|accessdenied|unrecognizedclient|expiredtoken",
)
_INVALID = _any(r"\b(?:status|error code:|status code:) (?:400|41[35]|422)\b|validationexception|invalid.argument")
_FILES = _any(r"image|\bpdf|\bdocuments?\b|\bfiles?\b|file_(?:data|id|url)|data.ur[il]|multimodal")
_TOOLS = _any(r"\btools?\b|tool_(?:choice|use|call)|toolconfig|function.call")
_BINDING = _any(r"bound to a different conversation|prefix.mismatch|thinking~(?:prefix|preceding content)~changed")

_LONGEST_TEXT = 10_000
_LONGEST_CHAIN = 10


def read_refusal(error: BaseException | str) -> Overflow | None:
    """What a refusal says of the request's size or of a file in it, or None if it is about something else."""
    text = describe(error)
    return _overflow(text) or _allowance(text) or _one_file(text)


def read_overflow(error: BaseException | str) -> Overflow | None:
    """The same, only where it is the request as a whole that is more than the model takes."""
    return _overflow(describe(error))


def is_overflow(error: BaseException | str) -> bool:
    """Whether a provider refused a request as too large, in tokens, images, documents, pages or bytes."""
    return read_overflow(error) is not None


def is_binding_error(error: BaseException | str) -> bool:
    """Whether a provider refused a thinking block because what came before it has changed."""
    return bool(_BINDING.search(describe(error)))


def is_about_the_account(error: BaseException | str) -> bool:
    """Whether a provider refused the key, or the rate or cost of its use, so that no other request would do better."""
    return bool(_ACCOUNT.search(describe(error))) and read_refusal(error) is None


def is_invalid_request(error: BaseException | str) -> bool:
    """Whether a provider blames the request itself, in whatever words."""
    return bool(_INVALID.search(describe(error))) and not is_about_the_account(error)


def mentions_a_file(error: BaseException | str) -> bool:
    return bool(_FILES.search(describe(error))) and not is_about_the_account(error)


def mentions_tools(error: BaseException | str) -> bool:
    return bool(_TOOLS.search(describe(error))) and not is_about_the_account(error)


def may_be_about_the_request(error: BaseException | str) -> bool:
    """False for an error that another request would have met as well, such as a rate limit or an outage."""
    return is_invalid_request(error) or mentions_a_file(error) or mentions_tools(error)


def describe(error: BaseException | str) -> str:
    return "\n".join(text[:_LONGEST_TEXT] for text in _texts(error)).lower()


def _overflow(text: str) -> Overflow | None:
    if _LOOK_ALIKE.search(text) and not _BEYOND_DOUBT.search(text):
        return None
    if "many-image" in text:
        return Overflow("images", _MANY_IMAGES)
    for kind, wording in _CAPS.items():
        if wording.search(text):
            return Overflow(kind, _number(wording, text) or _number(_COUNT_LIMIT, text))
    if _TOKENS.search(text) and (found := _SUM.search(text)):
        size, reply, limit = map(_integer, found.groups())
        return Overflow("tokens", limit, size, reply)
    window = _number(_INPUT_LIMIT, text) or _number(_WINDOW, text)
    if window is None and _one_file(text):
        return None
    # Frameworks raise their overflow class for a 413 too, so bytes come first unless a token limit is named.
    if window is None and _BYTES.search(text):
        return Overflow("bytes", _number(_BYTE_LIMIT, text))
    if _TOKENS.search(text):
        return Overflow("tokens", window, _number(_SIZE, text), _number(_REPLY, text))
    return None


def _allowance(text: str) -> Overflow | None:
    """Where the request's size is not stated, it may yet be an ordinary rate limit."""
    if _NOT_THE_PROMPT.search(text):
        return None
    limit, size = _number(_ALLOWANCE, text), _number(_REQUESTED, text)
    return Overflow("allowance", limit, size) if limit and (size is None or size > limit) else None


def _one_file(text: str) -> Overflow | None:
    kind = next((kind for kind, wording in _ONE_FILE.items() if wording.search(text)), None)
    if kind is None:
        return None
    megabytes = _FILE_MEGABYTES.search(text)
    limit = _number(_FILE_BYTES, text) or (int(float(megabytes[1]) * 1e6) if megabytes else None)
    return Overflow(kind, limit, pixels=_number(_PIXELS, text))


def _texts(error: BaseException | str) -> Iterator[str]:
    """SDKs keep the telling part in different places, and frameworks wrap one error in another."""
    link: object = error
    for _ in range(_LONGEST_CHAIN):
        yield str(link)
        if not isinstance(link, BaseException):
            return
        yield from (kind.__name__ for kind in type(link).__mro__)
        yield f"status {getattr(link, 'status_code', None) or getattr(link, 'code', None)}"
        for name in ("code", "body", "response"):
            if isinstance(value := getattr(link, name, None), str | dict):
                yield str(_without_headers(value))
        if (link := link.__cause__) is None:
            return


def _without_headers(value: str | dict[str, object]) -> object:
    """botocore keeps the headers beside the error, and those name rate limits on every response."""
    return {key: item for key, item in value.items() if key != "ResponseMetadata"} if isinstance(value, dict) else value


def _number(pattern: re.Pattern[str], text: str) -> int | None:
    found = pattern.search(text)
    return (_integer(next(filter(None, found.groups()), "0")) or None) if found else None


def _integer(digits: str) -> int:
    return int(digits.replace(",", ""))
