"""The options that name a live model, for the benchmarks that need one."""

import os

from langchain.chat_models import init_chat_model


def add_options(parser, reply_tokens):
    add = parser.add_argument
    add("model", help="a name that LangChain's init_chat_model takes, or the model's name at --url")
    add("--url", help="an OpenAI-compatible endpoint. Its key, if it needs one, is read from SUMMARY_API_KEY")
    add("--reply-tokens", type=int, default=reply_tokens, help="the cap on each reply, a summary included")
    add("--temperature", type=float)
    add("--timeout", type=float, default=120, help="seconds to wait for a summary")


def chat_model(options, **settings):
    settings["max_tokens"] = options.reply_tokens
    if options.temperature is not None:
        settings["temperature"] = options.temperature
    if options.url:
        # A key for OpenAI must not go to whichever server is named here.
        settings |= {"model_provider": "openai", "base_url": options.url, "api_key": os.getenv("SUMMARY_API_KEY", "-")}
    return init_chat_model(options.model, **settings)
