// Drawing on a canvas, in CSS pixels.

import { element } from "./dom";
import { cssColour } from "./theme";

export type Pen = CanvasRenderingContext2D;

export const FONT = "11px system-ui, sans-serif";

export function canvas(label: string): HTMLCanvasElement {
  const node = element("canvas", "");
  node.setAttribute("role", "img");
  node.setAttribute("aria-label", label);
  return node;
}

/** Gives the canvas this size and clears it. */
export function begin(node: HTMLCanvasElement, width: number, height: number): Pen {
  const pen = node.getContext("2d") as Pen;
  const pixels = [width, height].map((length) => Math.round(length * devicePixelRatio));
  if (node.width !== pixels[0] || node.height !== pixels[1]) [node.width, node.height] = pixels;
  [node.style.width, node.style.height] = [`${width}px`, `${height}px`];
  pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  pen.clearRect(0, 0, width, height);
  [pen.font, pen.textBaseline, pen.imageSmoothingEnabled] = [FONT, "middle", false];
  return pen;
}

export function write(pen: Pen, text: string, x: number, y: number, align: CanvasTextAlign, ink = "muted"): void {
  pen.fillStyle = cssColour(ink);
  pen.textAlign = align;
  pen.fillText(text, x, y);
}

/** Cut short to fit. */
export function fitted(pen: Pen, text: string, width: number): string {
  const needed = pen.measureText(text).width;
  return needed <= width ? text : `${text.slice(0, Math.max(0, Math.floor((text.length * width) / needed) - 2))}…`;
}

/** Fills whole pixels, so that neighbouring cells leave no seam. */
export function fillCell(
  pen: Pen,
  colour: string | CanvasPattern,
  [left, top, right, bottom]: [number, number, number, number],
): void {
  const [x, y] = [Math.round(left), Math.round(top)];
  pen.fillStyle = colour;
  pen.fillRect(x, y, Math.max(Math.round(right) - x, 1), Math.max(Math.round(bottom) - y, 1));
}

/** A canvas off the page with these pixels. */
export function picture(pixels: ImageData, node = document.createElement("canvas")): HTMLCanvasElement {
  if (node.width !== pixels.width || node.height !== pixels.height) {
    [node.width, node.height] = [pixels.width, pixels.height];
  }
  node.getContext("2d")?.putImageData(pixels, 0, 0);
  return node;
}

const stripes = new ImageData(6, 6);
for (let at = 0; at < 6; at++) stripes.data.set([128, 128, 128, 170], 4 * (6 * at + 5 - at));
const hatchTile = picture(stripes);

/** For where nothing is known. */
export const hatching = (pen: Pen): CanvasPattern | string => pen.createPattern(hatchTile, "repeat") ?? "#8886";
export const HATCHING_CSS = "repeating-linear-gradient(135deg, #888 0 1px, transparent 1px 4px)";
