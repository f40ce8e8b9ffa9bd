// Drawing on a canvas, in CSS pixels.

import { element } from "./dom";
import { cssColour } from "./theme";

export type Context = CanvasRenderingContext2D;

export const FONT = "11px system-ui, sans-serif";

export function canvas(label: string): HTMLCanvasElement {
  const node = element("canvas", "");
  node.setAttribute("role", "img");
  node.setAttribute("aria-label", label);
  return node;
}

/** Gives the canvas this size and clears it. */
export function resetCanvas(node: HTMLCanvasElement, width: number, height: number): Context {
  const context = node.getContext("2d") as Context;
  const pixels = [width, height].map((length) => Math.round(length * devicePixelRatio));
  if (node.width !== pixels[0] || node.height !== pixels[1]) [node.width, node.height] = pixels;
  node.style.width = `${width}px`;
  node.style.height = `${height}px`;
  context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  context.clearRect(0, 0, width, height);
  context.font = FONT;
  context.textBaseline = "middle";
  context.imageSmoothingEnabled = false;
  return context;
}

export function write(
  context: Context,
  text: string,
  x: number,
  y: number,
  align: CanvasTextAlign,
  ink = "muted",
): void {
  context.fillStyle = cssColour(ink);
  context.textAlign = align;
  context.fillText(text, x, y);
}

/** Cut short to fit. */
export function ellipsised(context: Context, text: string, width: number): string {
  const needed = context.measureText(text).width;
  return needed <= width ? text : `${text.slice(0, Math.max(0, Math.floor((text.length * width) / needed) - 2))}…`;
}

/** Fills whole pixels, so that neighbouring cells leave no seam. */
export function fillCell(
  context: Context,
  colour: string | CanvasPattern,
  [left, top, right, bottom]: [number, number, number, number],
): void {
  const x = Math.round(left);
  const y = Math.round(top);
  context.fillStyle = colour;
  context.fillRect(x, y, Math.max(Math.round(right) - x, 1), Math.max(Math.round(bottom) - y, 1));
}

/** A canvas off the page with these pixels. */
export function picture(pixels: ImageData, node = document.createElement("canvas")): HTMLCanvasElement {
  if (node.width !== pixels.width || node.height !== pixels.height) {
    node.width = pixels.width;
    node.height = pixels.height;
  }
  node.getContext("2d")?.putImageData(pixels, 0, 0);
  return node;
}

const stripes = new ImageData(6, 6);
for (let index = 0; index < 6; index++) stripes.data.set([128, 128, 128, 170], 4 * (6 * index + 5 - index));
const hatchTile = picture(stripes);

/** For where nothing is known. */
export const hatching = (context: Context): CanvasPattern | string =>
  context.createPattern(hatchTile, "repeat") ?? "#8886";
export const HATCHING_CSS = "repeating-linear-gradient(135deg, #888 0 1px, transparent 1px 4px)";
