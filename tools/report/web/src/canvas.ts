// Canvases that follow their width and the colour scheme, with a tooltip and a shared colour scale.

import { element, key } from "./dom";
import type { Format } from "./units";

export type Pen = CanvasRenderingContext2D;

/** Okabe and Ito's colours, which the colour-blind can tell apart. */
export const SERIES = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#8c8c8c", "#b5a800"];

const tooltip = element("div", "tooltip");

export function cssColour(name: string): string {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
}

/** From pale to dark, so that it reads without colour too. */
export function heat(share: number): string {
  const stops = [
    [254, 246, 222],
    [250, 180, 90],
    [213, 84, 20],
    [92, 20, 32],
  ];
  const position = Math.min(Math.max(share, 0), 1) * (stops.length - 1);
  const at = Math.min(Math.floor(position), stops.length - 2);
  const mix = (low: number, channel: number): number =>
    Math.round(low + (stops[at + 1][channel] - low) * (position - at));
  return `rgb(${stops[at].map(mix).join(" ")})`;
}

export function heatLegend(most: number, format: Format): HTMLElement {
  const gradient = `linear-gradient(to right, ${[0, 1 / 3, 2 / 3, 1].map(heat).join(", ")})`;
  return element("span", "scale", format(0), key(gradient, format(most)));
}

export interface Chart {
  node: HTMLCanvasElement;
  redraw: () => void;
}

export function chart(
  label: string,
  height: number,
  draw: (pen: Pen, width: number) => void,
  describe: (x: number, y: number, width: number) => string | null = () => null,
): Chart {
  const node = element("canvas", "");
  node.style.height = `${height}px`;
  node.setAttribute("role", "img");
  node.setAttribute("aria-label", label);
  const redraw = (): void => {
    const pen = node.getContext("2d");
    if (!pen || !node.clientWidth) return;
    [node.width, node.height] = [node.clientWidth * devicePixelRatio, height * devicePixelRatio];
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = "11px system-ui, sans-serif";
    pen.textBaseline = "middle";
    draw(pen, node.clientWidth);
  };
  new ResizeObserver(redraw).observe(node);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", redraw);
  node.addEventListener("mousemove", (event) => {
    tooltip.textContent = describe(event.offsetX, event.offsetY, node.clientWidth);
    if (!tooltip.textContent) return tooltip.remove();
    document.body.append(tooltip);
    tooltip.style.left = `${Math.min(event.clientX + 14, innerWidth - tooltip.offsetWidth - 20)}px`;
    tooltip.style.top = `${Math.min(event.clientY + 14, innerHeight - tooltip.offsetHeight - 4)}px`;
  });
  node.addEventListener("mouseleave", () => tooltip.remove());
  return { node, redraw };
}

export function write(pen: Pen, content: string, x: number, y: number, align: CanvasTextAlign): void {
  pen.fillStyle = cssColour("muted");
  pen.textAlign = align;
  pen.fillText(content, x, y);
}

/** Fills whole pixels, so that neighbouring cells leave no seam. */
export function fillCell(pen: Pen, colour: string, left: number, top: number, right: number, bottom: number): void {
  const [x, y] = [Math.round(left), Math.round(top)];
  pen.fillStyle = colour;
  pen.fillRect(x, y, Math.max(Math.round(right) - x, 1), Math.max(Math.round(bottom) - y, 1));
}

/** The first of 1, 2, 5, 10, 20… times a power of ten that is at least `least`. */
export function roundStep(least: number): number {
  const decade = 10 ** Math.floor(Math.log10(least));
  return decade * ([1, 2, 5].find((factor) => factor * decade >= least) ?? 10);
}
