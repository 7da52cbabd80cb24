/** Tells a drag from a click, and keeps the pointer while it lasts. */

const SLOP_PX = 4;

export interface Drag {
  move(event: PointerEvent, dxPx: number, dyPx: number): void;
  end?(event: PointerEvent): void;
  /** Called instead of the others if the pointer barely moved. */
  click?(event: PointerEvent): void;
}

export function onDrag(
  element: HTMLElement,
  lifetime: AbortSignal,
  begin: (down: PointerEvent) => Drag | null,
): void {
  let current: { down: PointerEvent; drag: Drag; hasMoved: boolean } | null = null;
  const listen = (
    type: `pointer${"down" | "move" | "up" | "cancel"}`,
    run: (e: PointerEvent) => void,
  ) => element.addEventListener(type, run, { signal: lifetime });

  listen("pointerdown", (down) => {
    const drag = down.button === 0 ? begin(down) : null;
    if (!drag) return;
    current = { down, drag, hasMoved: false };
    element.setPointerCapture(down.pointerId);
  });
  listen("pointermove", (event) => {
    if (!current) return;
    const [dxPx, dyPx] = [
      event.clientX - current.down.clientX,
      event.clientY - current.down.clientY,
    ];
    current.hasMoved ||= Math.hypot(dxPx, dyPx) > SLOP_PX;
    if (current.hasMoved) current.drag.move(event, dxPx, dyPx);
  });
  listen("pointerup", (event) => {
    (current?.hasMoved ? current.drag.end : current?.drag.click)?.(event);
    current = null;
  });
  listen("pointercancel", () => {
    current = null;
  });
}

export function offsetIn(element: Element, event: MouseEvent): [xPx: number, yPx: number] {
  const { left, top } = element.getBoundingClientRect();
  return [event.clientX - left, event.clientY - top];
}
