"""Where a conversation's state and caches are kept, when its framework does not keep them."""
