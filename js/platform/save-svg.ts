/** Downloads the diagram as a picture that needs no style sheet, for a slide. */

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

export function saveSvg(diagram: SVGSVGElement, fileName: string): void {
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
  copy.style.background = getComputedStyle(diagram).getPropertyValue("--npl-bg");
  const text = new XMLSerializer().serializeToString(copy);
  const link = document.createElement("a");
  link.href = `data:image/svg+xml,${encodeURIComponent(text)}`;
  link.download = fileName;
  link.click();
}
