// Light and dark, and the colours of both.

import { element, key, toggleGroup } from "./dom";
import { clamp } from "./numbers";
import { notify, setState, state, subscribe } from "./state";
import type { Format } from "./units";

export type Rgb = [red: number, green: number, blue: number];

/** Okabe and Ito's colours, which the colour-blind can tell apart. */
export const SERIES = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"];
export const [COMPUTE, WAIT, TRANSFER, REGION, MARK, KERNEL] = SERIES;

/** Each runs away from the page's own lightness, so that it reads without colour too. */
const HEAT: Record<"light" | "dark", Rgb[]> = {
  light: [
    [254, 246, 222],
    [250, 180, 90],
    [213, 84, 20],
    [92, 20, 32],
  ],
  dark: [
    [36, 30, 52],
    [134, 40, 88],
    [232, 112, 44],
    [252, 236, 164],
  ],
};

const prefersDark = matchMedia("(prefers-color-scheme: dark)");
const colours = new Map<string, string>();

export const scheme = (): "light" | "dark" =>
  state.theme === "auto" ? (prefersDark.matches ? "dark" : "light") : state.theme;

/** Call it before anything that draws. */
export function followTheme(): void {
  const apply = (): void => {
    document.documentElement.dataset.scheme = scheme();
    colours.clear();
  };
  apply();
  subscribe(["theme"], apply);
  prefersDark.addEventListener("change", () => notify("theme"));
}

export const themePicker = (): HTMLElement =>
  toggleGroup<typeof state.theme>(
    [
      ["auto", "Auto"],
      ["light", "Light"],
      ["dark", "Dark"],
    ],
    state.theme,
    (theme) => setState({ theme }),
  );

export function cssColour(name: string): string {
  const colour = colours.get(name) ?? getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
  colours.set(name, colour);
  return colour;
}

export const rgbOf = (hex: string): Rgb =>
  [1, 3, 5].map((index) => Number.parseInt(hex.slice(index, index + 2), 16)) as Rgb;

export function heat(share: number): Rgb {
  const stops = HEAT[scheme()];
  const position = clamp(share, 0, 1) * (stops.length - 1);
  const index = Math.min(Math.floor(position), stops.length - 2);
  return stops[index].map((low, channel) =>
    Math.round(low + (stops[index + 1][channel] - low) * (position - index)),
  ) as Rgb;
}

export const heatColour = (share: number): string => `rgb(${heat(share).join(" ")})`;

export function heatLegend(max: number, format: Format): HTMLElement {
  const gradient = `linear-gradient(to right, ${[0, 1 / 3, 2 / 3, 1].map(heatColour).join(", ")})`;
  return element("span", "scale", format(0), key(gradient, format(max)));
}
