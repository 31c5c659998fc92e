"""An S3 server in a process of its own, so that several workers can share it."""

import sys
import uuid
from contextlib import contextmanager
from dataclasses import dataclass

import boto3

from .process import LOOPBACK, free_port, get_json, serving


@dataclass(frozen=True)
class S3Server:
    url: str

    @property
    def environment(self):
        """Sends any boto3 client here, in code that takes no endpoint."""
        return {"AWS_ENDPOINT_URL_S3": self.url}

    def client(self):
        return boto3.client("s3", endpoint_url=self.url)

    def new_bucket(self):
        """The name of an empty bucket."""
        name = f"test-{uuid.uuid4().hex}"
        self.client().create_bucket(Bucket=name)
        return name


@contextmanager
def s3_server():
    port = free_port()
    url = f"http://{LOOPBACK}:{port}"
    with serving(
        *(sys.executable, "-m", "moto.server", "--host", LOOPBACK, "--port", port),
        ready=lambda: get_json(f"{url}/moto-api/data.json") is not None,
    ):
        yield S3Server(url)
