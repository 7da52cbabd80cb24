/** A tooltip that follows the pointer and stays inside its container. */

import { render } from "lit-html";
import { addChild } from "./lifetime";

const OFFSET_PX = 14;

export interface Tip {
  show(content: unknown, at: MouseEvent): void;
  hide(): void;
}

/** `container` must be positioned. */
export function addTip(container: HTMLElement): Tip {
  const tip = addChild(container, "npl-tip");
  tip.hidden = true;
  return {
    show(content, { clientX, clientY }) {
      tip.hidden = false;
      render(content, tip);
      const { left, top, width, height } = container.getBoundingClientRect();
      const [xPx, yPx] = [clientX - left, clientY - top];
      const leftPx = Math.min(xPx + OFFSET_PX, width - tip.offsetWidth - 4);
      const fitsBelow = yPx + OFFSET_PX + tip.offsetHeight < height;
      const topPx = fitsBelow ? yPx + OFFSET_PX : Math.max(yPx - OFFSET_PX - tip.offsetHeight, 0);
      tip.style.translate = `${leftPx}px ${topPx}px`;
    },
    hide() {
      tip.hidden = true;
    },
  };
}
