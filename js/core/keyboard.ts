/** Keeps the keyboard in a view, since in a notebook a stray `d d` deletes a cell. */

const CONTROL = ":is(button, input, select, textarea):enabled";
const QUIETLY = { preventScroll: true, focusVisible: false };

export function keepKeyboard(root: HTMLElement, lifetime: AbortSignal): void {
  root.dataset.lmSuppressShortcuts = "true";
  root.tabIndex = -1;
  root.addEventListener("keydown", (event) => {
    event.stopPropagation();
    if (isSaveShortcut(event)) passToHost(root, event);
  });
  focusOnPress(root);
  recoverLostFocus(root, lifetime);
}

function isSaveShortcut({ ctrlKey, metaKey, altKey, key }: KeyboardEvent): boolean {
  return (ctrlKey || metaKey) && !altKey && key.toLowerCase() === "s";
}

/** JupyterLab ignores a key that starts inside the root, so a copy starts just outside it. */
function passToHost(root: HTMLElement, event: KeyboardEvent): void {
  const isUnhandled = root.parentElement?.dispatchEvent(new KeyboardEvent(event.type, event));
  if (isUnhandled === false) event.preventDefault();
}

/** Plotly, d3 and the notebook cancel presses, and a cancelled press does not move the focus. */
function focusOnPress(root: HTMLElement): void {
  const onPress = (event: PointerEvent) => {
    const target = event.target as Element;
    if (target.closest(CONTROL) && root.matches(":focus-within")) return;
    target.closest<HTMLElement>("[tabindex]")?.focus(QUIETLY);
  };
  root.addEventListener("pointerdown", onPress, { capture: true });
}

/** An element that is removed, disabled or hidden hands the focus back to its view. */
function recoverLostFocus(root: HTMLElement, lifetime: AbortSignal): void {
  let held: { element: Element; view: HTMLElement | null } | null = null;
  const recover = () => {
    // A view inside this one may have been hidden along with the element.
    (held?.view?.checkVisibility() ? held.view : root).focus(QUIETLY);
  };
  root.addEventListener("focusin", (event) => {
    const element = event.target as Element;
    held = { element, view: element.closest(".npulens") };
  });
  root.addEventListener("focusout", ({ relatedTarget }) => {
    if (relatedTarget) held = null;
    else setTimeout(() => held && document.activeElement === document.body && recover());
  });
  const release = (event: Event) => {
    if (!event.composedPath().includes(root)) held = null;
  };
  for (const type of ["pointerdown", "focusin"]) {
    document.addEventListener(type, release, { capture: true, signal: lifetime });
  }
  // Browsers differ in whether these two cases send a focusout.
  const observer = new MutationObserver(() => {
    if (held && (!held.element.isConnected || held.element.matches(":disabled"))) recover();
  });
  observer.observe(root, { subtree: true, childList: true, attributeFilter: ["disabled"] });
  lifetime.addEventListener("abort", () => observer.disconnect());
}
