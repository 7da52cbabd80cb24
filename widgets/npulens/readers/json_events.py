"""One event of a Chrome-format trace, and the strict parser of a run of them."""

import msgspec

from npulens.readers.json_nesting import nests_too_deep


class Event(msgspec.Struct, gc=False):
    """Fields stay JSON text, free of line feeds. Times and flow ids overflow float64 and Int64."""

    ph: msgspec.Raw = msgspec.Raw()
    name: msgspec.Raw = msgspec.Raw()
    cat: msgspec.Raw = msgspec.Raw()
    pid: msgspec.Raw = msgspec.Raw()
    tid: msgspec.Raw = msgspec.Raw()
    ts: msgspec.Raw = msgspec.Raw()
    dur: msgspec.Raw = msgspec.Raw()
    id: msgspec.Raw = msgspec.Raw()
    id2: msgspec.Raw = msgspec.Raw()
    args: msgspec.Raw = msgspec.Raw()


_decode_events = msgspec.json.Decoder(list[Event]).decode


def parse_events(text: bytes) -> list[Event] | None:
    """Events with commas between them, or None if the text is anything else."""
    if nests_too_deep(text):
        return None
    try:
        # msgspec does not check the encoding of what it leaves raw.
        text.decode()
        # To JSON the two are alike: space between values, and an error inside a string.
        return _decode_events(b"[%b]" % text.replace(b"\n", b"\r"))
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return None
