"""The widget models behind a view. `js/loader.ts` and `js/widget.ts` read them.

None is displayed, and several views may use one. Each stays open until its last view is closed,
so a reloaded page finds whatever the remaining views need.
"""

from functools import cache
from hashlib import sha256

import anywidget
import ipywidgets
import traitlets

from npulens.bundles import STATIC


class SharedModel(ipywidgets.Widget):  # type: ignore[misc]
    def __init__(self, **values: object) -> None:
        super().__init__(**values)
        self._users: set[object] = set()

    @property
    def reference(self) -> str:
        """As anywidget's `host.getModel` takes it."""
        return f"anywidget:{self.model_id}"

    def hold(self, user: object) -> None:
        self._users.add(user)

    def release(self, user: object) -> None:
        self._users.discard(user)
        if not self._users:
            self.close()


class Payload(SharedModel, anywidget.AnyWidget):
    """Bytes that travel once, however many views need them.

    It is an anywidget because a plain model loses its bytes when a notebook saves widget state.
    """

    _esm = "export default {}"
    data = traitlets.Bytes().tag(sync=True)
    digest = traitlets.Unicode().tag(sync=True)

    def close(self) -> None:
        if self.comm is not None:
            del _payloads[self.digest]
            self.layout.close()
        super().close()
        self.data = b""


_payloads: dict[str, Payload] = {}


def payload_of(data: bytes) -> Payload:
    digest = sha256(data).hexdigest()
    if digest not in _payloads:
        _payloads[digest] = Payload(data=data, digest=digest)
    return _payloads[digest]


def bundle() -> Payload:
    """The browser's code. No view holds it, so it stays for as long as the kernel does."""
    return payload_of(_code())


@cache
def _code() -> bytes:
    return (STATIC / "widget.js").read_bytes()


class State(SharedModel):
    """The traits of a view, and of the views that are linked to it. Questions travel on it too.

    It is a plain model because anywidget drops all messages to one that is slow to start.
    """

    # References to the view's summary, and to the state that holds each of its traits.
    wiring = traitlets.Dict().tag(sync=True)

    def __init__(self, values: dict[str, object]) -> None:
        self.add_traits(**{name: traitlets.Any().tag(sync=True) for name in values})
        super().__init__(**values)
        self.followers: dict[str, list[traitlets.HasTraits]] = {name: [] for name in values}
        self.observe(self._pass_to_followers, list(values))

    def _pass_to_followers(self, change: traitlets.Bunch) -> None:
        for view in list(self.followers[change.name]):
            # Not `change.new`: an earlier view's observer may have changed it again.
            view.set_trait(change.name, getattr(self, change.name))


class Connection:
    """Keeps some traits of one view equal to those of the states that hold them."""

    def __init__(self, view: traitlets.HasTraits, names: list[str], summary: bytes) -> None:
        self._view = view
        self.own = State({name: getattr(view, name) for name in names})
        self.summary = payload_of(summary)
        self.states = dict.fromkeys(names, self.own)
        self._held: set[SharedModel] = set()
        for name in names:
            self.own.followers[name].append(view)
        view.observe(self._pass_to_state, names)
        self.publish()

    def follow(self, name: str, state: State) -> None:
        """Take a trait from another view's state from now on. `publish` tells the browser."""
        self.states[name].followers[name].remove(self._view)
        self.states[name] = state
        state.followers[name].append(self._view)
        self._view.set_trait(name, getattr(state, name))

    def publish(self) -> None:
        self.own.wiring = {
            "summary": self.summary.reference,
            "states": {name: state.reference for name, state in self.states.items()},
        }
        self._hold_only({self.own, self.summary, *self.states.values()})

    def close(self) -> None:
        self._view.unobserve(self._pass_to_state, list(self.states))
        for name, state in self.states.items():
            state.followers[name].remove(self._view)
        self._hold_only(set())

    def _hold_only(self, models: set[SharedModel]) -> None:
        for model in models:
            model.hold(self)
        for model in self._held - models:
            model.release(self)
        self._held = models

    def _pass_to_state(self, change: traitlets.Bunch) -> None:
        self.states[change.name].set_trait(change.name, getattr(self._view, change.name))
