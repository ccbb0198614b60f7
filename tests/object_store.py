"""SeaweedFS as a real S3 server, on addresses of the test's own."""

import json
import os
import shutil
import time
from contextlib import ExitStack, contextmanager, suppress

import pytest

from tests.servers import free_port, running

SECRET = "s3cret-key"


class ObjectStore:
    """The gateway that speaks S3 is a process of its own, so that it can fail while the data stays."""

    def __init__(self, folder, host, stack):
        self.port, self._folder, self._host, self._stack = free_port(), folder, host, stack
        self.url = f"http://{host}:{self.port}"
        ports = {f"{part}.port{kind}": free_port() for part in ("master", "volume", "filer") for kind in ("", ".grpc")}
        self._filer = f"127.0.0.1:{ports['filer.port']}.{ports['filer.port.grpc']}"
        keys = [{"accessKey": "test", "secretKey": SECRET}]
        user = {"name": "test", "credentials": keys, "actions": ["Admin", "Read", "Write", "List"]}
        (folder / "users.json").write_text(json.dumps({"identities": [user]}))
        options = ["-ip=127.0.0.1", "-dir=.", "-master.telemetry=false", "-filer", "-filer.localSocket=filer.sock"]
        options += ["-master.volumeSizeLimitMB=64", "-volume.max=64", "-volume.minFreeSpace=0"]
        options += [f"-{name}={port}" for name, port in ports.items()]
        stack.enter_context(running("weed", "server", *options, port=ports["filer.port.grpc"], cwd=folder))
        self._start_gateway()

    def _start_gateway(self):
        options = [f"-filer={self._filer}", f"-ip.bind={self._host}", f"-port={self.port}", f"-port.grpc={free_port()}"]
        options += ["-port.iceberg=0", "-localSocket=s3.sock", "-config=users.json"]
        gateway = running("weed", "s3", *options, port=self.port, host=self._host, cwd=self._folder)
        self._gateway = self._stack.enter_context(gateway)

    def fail_for(self, seconds):
        self._gateway.kill()
        self._gateway.wait()
        time.sleep(seconds)
        self._start_gateway()

    def client(self):
        import botocore.session

        return botocore.session.get_session().create_client("s3")

    def keys(self, bucket):
        pages = self.client().get_paginator("list_objects_v2").paginate(Bucket=bucket)
        return [found["Key"] for page in pages for found in page.get("Contents", [])]


@contextmanager
def object_store(folder, monkeypatch, bucket, host="127.0.0.1"):
    """Yields once the bucket takes objects. The environment then points every S3 client at it, and nowhere else."""
    pytest.importorskip("s3fs")
    from botocore.exceptions import ClientError

    if not shutil.which("weed"):
        pytest.skip("SeaweedFS is not installed")
    folder.mkdir()
    with ExitStack() as stack:
        store = ObjectStore(folder, host, stack)
        settings = {"ENDPOINT_URL": store.url, "ACCESS_KEY_ID": "test", "SECRET_ACCESS_KEY": SECRET}
        for name, value in (settings | {"EC2_METADATA_DISABLED": "true", "DEFAULT_REGION": "us-east-1"}).items():
            monkeypatch.setenv(f"AWS_{name}", value)
        for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
            monkeypatch.delenv(name)
        client = store.client()
        client.create_bucket(Bucket=bucket)
        for _ in range(60):  # until a volume is ready
            with suppress(ClientError):
                client.put_object(Bucket=bucket, Key="ready", Body=bytes(1 << 16))
                break
            time.sleep(1)
        client.delete_object(Bucket=bucket, Key="ready")
        yield store
