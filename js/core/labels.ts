/** Fits names into the width of their marks. */

import { shortName } from "./format";

const FEWEST_LETTERS = 3;

export type Measure = (text: string) => number;

/** The whole name, else its short form, else as much of that as fits, else nothing. */
export function fitLabel(name: string, widthPx: number, measure: Measure): string | null {
  if (measure(name) <= widthPx) return name;
  const letters = Array.from(shortName(name));
  let usedPx = 0;
  let fitting = 0;
  for (const letter of letters) {
    usedPx += measure(letter);
    if (usedPx > widthPx) {
      return fitting < FEWEST_LETTERS ? null : `${letters.slice(0, fitting).join("")}…`;
    }
    if (usedPx + measure("…") <= widthPx) fitting++;
  }
  return letters.join("");
}

export function measurer(font: string): Measure {
  const context = document.createElement("canvas").getContext("2d") as CanvasRenderingContext2D;
  context.font = font;
  const widths = new Map<string, number>();
  return (text) => {
    const width = widths.get(text) ?? context.measureText(text).width;
    widths.set(text, width);
    return width;
  };
}
