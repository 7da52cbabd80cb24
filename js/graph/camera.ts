/** Panning and zooming. A plain turn of the wheel is left to the page, as in the timeline. */

import { signal } from "@preact/signals-core";
import { select } from "d3-selection";
import { zoom, zoomIdentity } from "d3-zoom";
import type { Box } from "./layout";

const MARGIN_PX = 24;
const READABLE_SCALE = 0.9;
const LEGIBLE_SCALE = 0.55;
const ZOOM_PER_WHEEL_PX = 0.004;

export class Camera {
  readonly transform = signal(zoomIdentity);
  private readonly behaviour = zoom<HTMLElement, unknown>()
    .scaleExtent([0.005, 3])
    .clickDistance(4)
    .filter((event) => (event.type === "wheel" ? event.ctrlKey || event.metaKey : !event.button))
    .wheelDelta((event) => -event.deltaY * ZOOM_PER_WHEEL_PX * (event.deltaMode ? 30 : 1))
    .on("zoom", ({ transform }) => {
      this.transform.value = transform;
    });

  constructor(private readonly element: HTMLElement) {
    select(element).call(this.behaviour).on("dblclick.zoom", null);
  }

  zoomBy(factor: number): void {
    select(this.element).call(this.behaviour.scaleBy, factor);
  }

  panBy(xPx: number, yPx: number): void {
    const { x, y, k } = this.transform.peek();
    this.move(x + xPx, y + yPx, k);
  }

  fit(box: Box): void {
    this.centre(box, this.scaleToFit(box));
  }

  /** All of a picture if it can be read that way, else its whole width, else its first box. */
  start(whole: Box, top: Box): void {
    const scale = this.scaleToFit(whole);
    if (scale >= LEGIBLE_SCALE) {
      this.centre(whole, scale);
      return;
    }
    const across = this.scaleToFit({ ...whole, height: 1 });
    const k = across >= LEGIBLE_SCALE ? Math.min(across, READABLE_SCALE) : READABLE_SCALE;
    const halfPx = (this.element.clientWidth / 2 - MARGIN_PX) / k;
    const slackPx = Math.max(whole.width / 2 - halfPx, 0);
    const middle = whole.x + whole.width / 2;
    const x = Math.min(Math.max(top.x + top.width / 2, middle - slackPx), middle + slackPx);
    this.move(this.element.clientWidth / 2 - x * k, MARGIN_PX - whole.y * k, k);
  }

  /** Moves only if the box is out of sight or too small to read. */
  show(box: Box): void {
    const { x, y, k } = this.transform.peek();
    const [left, top] = [x + box.x * k, y + box.y * k];
    const isInSight =
      Math.min(left, top) >= 0 &&
      left + box.width * k <= this.element.clientWidth &&
      top + box.height * k <= this.element.clientHeight;
    if (isInSight && k >= LEGIBLE_SCALE) return;
    this.centre(box, Math.min(Math.max(k, READABLE_SCALE), this.scaleToFit(box)));
  }

  /** Keeps the top of something that moved or changed size where it was on screen. */
  hold(was: Box, now: Box): void {
    const { k } = this.transform.peek();
    this.panBy((was.x + was.width / 2 - now.x - now.width / 2) * k, (was.y - now.y) * k);
  }

  private scaleToFit({ width, height }: Box): number {
    const room = (px: number) => Math.max(px - 2 * MARGIN_PX, 1);
    return Math.min(
      room(this.element.clientWidth) / width,
      room(this.element.clientHeight) / height,
      1.2,
    );
  }

  private centre({ x, y, width, height }: Box, scale: number): void {
    const { clientWidth, clientHeight } = this.element;
    this.move(
      clientWidth / 2 - (x + width / 2) * scale,
      clientHeight / 2 - (y + height / 2) * scale,
      scale,
    );
  }

  private move(x: number, y: number, scale: number): void {
    select(this.element).call(this.behaviour.transform, zoomIdentity.translate(x, y).scale(scale));
  }
}
