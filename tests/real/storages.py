"""Storage that several processes share, opened from an address that can be sent to them."""

from functools import partial

import psycopg
from langchain_core.stores import ByteStore
from langgraph.checkpoint.postgres import PostgresSaver
from strands.session import S3SessionManager


def checkpointer(url):
    saver = PostgresSaver(psycopg.connect(url, autocommit=True))
    saver.setup()
    return saver


def message_log(bucket):
    return partial(S3SessionManager, bucket=bucket)


class PostgresStore(ByteStore):
    """langchain-core's only store is in memory."""

    def __init__(self, url):
        self._sql = psycopg.connect(url, autocommit=True).execute
        self._sql("CREATE TABLE IF NOT EXISTS store (key text PRIMARY KEY, value bytea)")

    def mget(self, keys):
        found = dict(self._sql("SELECT key, value FROM store WHERE key = ANY(%s)", [list(keys)]).fetchall())
        return [found.get(key) for key in keys]

    def mset(self, key_value_pairs):
        for pair in key_value_pairs:
            self._sql("INSERT INTO store VALUES (%s, %s) ON CONFLICT (key) DO UPDATE SET value = excluded.value", pair)

    def mdelete(self, keys):
        self._sql("DELETE FROM store WHERE key = ANY(%s)", [list(keys)])

    def yield_keys(self, *, prefix=None):
        return (key for (key,) in self._sql("SELECT key FROM store WHERE starts_with(key, %s)", [prefix or ""]))
