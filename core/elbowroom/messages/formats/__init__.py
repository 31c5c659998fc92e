"""The messages of Anthropic, OpenAI, Bedrock Converse, Strands and LangChain: their content, authors and usage.

The dialects do not clash, and frameworks mix them freely, so one reader takes them all, block by block.
Reading decodes no base64, and an odd block becomes `Other` instead of an error.
Writing must choose a dialect, so each has a class, built on `JsonFormat`.
"""
