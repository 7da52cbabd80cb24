"""Reads back what a saved page embeds."""

import base64
import gzip
import json
import re

import msgspec
import numpy as np

from npulens.sharing.page import Page


def limit_leaving(room_bytes):
    """The `max_mb` that leaves so much room beside the page's own code."""
    return (25_000_000 - Page(25).room_bytes + room_bytes) / 1e6


def parts_of(path):
    found = re.findall(r'type="application/gzip" id="([^"]+)">([^<]*)', path.read_text("utf-8"))
    return {name: gzip.decompress(base64.b64decode(text)) for name, text in found}


def manifest_of(path):
    return json.loads(re.search(r'id="npulens-views">([^<]*)', path.read_text("utf-8"))[1])


def all_bytes(path):
    """The page's text and its data, but not its code."""
    parts = [data for name, data in parts_of(path).items() if name != "npulens-code"]
    return b"\n".join([re.sub(rb">[\w+/=]{40,}<", b"><", path.read_bytes()), *parts])


def unpack(path, name):
    def column(code, data):
        return np.frombuffer(data, {1: "<f8", 2: "<i4"}[code])

    data = parts_of(path)[manifest_of(path)[0]["parts"][name]]
    return msgspec.msgpack.decode(data, ext_hook=column)
