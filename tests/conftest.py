"""Keeps every test away from the network and from the user's own configuration."""

import os

os.environ.update(
    AWS_EC2_METADATA_DISABLED="true",
    AWS_ACCESS_KEY_ID="testing",
    AWS_SECRET_ACCESS_KEY="testing",
    AWS_DEFAULT_REGION="us-east-1",
    LANGSMITH_TRACING="false",
)
for name in [name for name in os.environ if name.startswith("ELBOWROOM_")]:
    del os.environ[name]

# tiktoken never downloads in a test. Tests that need its files skip without them.
os.environ["ELBOWROOM_OFFLINE"] = "1"
_VOCABULARIES = os.path.join(os.path.dirname(__file__), "..", "..", "shared", "tiktoken")
if os.path.isdir(_VOCABULARIES):
    os.environ["TIKTOKEN_CACHE_DIR"] = os.path.abspath(_VOCABULARIES)
