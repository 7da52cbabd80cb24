/** Downloads the diagram as a picture that needs no style sheet, for a slide. */

import { HEIGHT, WIDTH } from "./floor-plan";

const [MARGIN, LINE, LINE_LETTERS] = [12, 18, 120];
const PAINTS = ["fill", "stroke"];
const STYLES = ["stroke-width", "stroke-dasharray", "opacity", "text-anchor"];
const FONT = ["font-family", "font-size", "font-weight"];

/** Slide programs know only plain colours, and the style sheet mixes them. */
function plainColor(color: string, canvas: CanvasRenderingContext2D): string {
  if (color === "none") return color;
  canvas.fillStyle = color;
  canvas.fillRect(0, 0, 1, 1);
  return `rgb(${canvas.getImageData(0, 0, 1, 1).data.subarray(0, 3)})`;
}

function addShape(parent: Element, name: string, attributes: Record<string, string | number>) {
  const shape = parent.appendChild(document.createElementNS(parent.namespaceURI, name));
  for (const [key, value] of Object.entries(attributes)) shape.setAttribute(key, String(value));
  return shape;
}

/** SVG does not wrap text. */
function linesOf(caption: string): string[] {
  return caption.match(new RegExp(`\\S.{0,${LINE_LETTERS}}(?=\\s|$)|\\S+`, "g")) ?? [];
}

export function saveSvg(diagram: SVGSVGElement, caption: string, fileName: string): void {
  const canvas = document.createElement("canvas").getContext("2d", { willReadFrequently: true });
  if (!canvas) return;
  const copy = diagram.cloneNode(true) as SVGSVGElement;
  const copies = copy.querySelectorAll("*");
  for (const [index, element] of diagram.querySelectorAll("*").entries()) {
    const style = getComputedStyle(element);
    for (const name of [...PAINTS, ...STYLES, ...FONT]) {
      const value = style.getPropertyValue(name);
      copies[index].setAttribute(name, PAINTS.includes(name) ? plainColor(value, canvas) : value);
    }
  }
  const style = getComputedStyle(diagram);
  const lines = linesOf(caption);
  const [width, height] = [WIDTH + 2 * MARGIN, HEIGHT + 2 * MARGIN + lines.length * LINE];
  copy.setAttribute("viewBox", `${-MARGIN} ${-MARGIN} ${width} ${height}`);
  copy.setAttribute("width", String(width));
  copy.setAttribute("height", String(height));
  // Slide programs ignore a CSS background.
  const paper = plainColor(style.getPropertyValue("--npl-bg"), canvas);
  copy.prepend(addShape(copy, "rect", { x: -MARGIN, y: -MARGIN, width, height, fill: paper }));
  const font = { "font-family": style.fontFamily, "font-size": 13 };
  for (const [row, line] of lines.entries()) {
    const place = { x: 4, y: HEIGHT + (row + 1) * LINE, fill: plainColor(style.fill, canvas) };
    addShape(copy, "text", { ...place, ...font }).textContent = line;
  }
  const text = new XMLSerializer().serializeToString(copy);
  const link = document.createElement("a");
  link.href = `data:image/svg+xml,${encodeURIComponent(text)}`;
  link.download = fileName;
  link.click();
}
