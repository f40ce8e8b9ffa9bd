// Zooming, panning and selecting, by mouse and keyboard.

import type { Range } from "../numbers";
import { setState, state } from "../state";
import { hideTooltip } from "../tooltip";
import type { Scale } from "./scale";

/** A pointer that moves less than this has clicked. */
const DRAG_PIXELS = 4;

/** A wheel that was scrolling the page this lately goes on doing so. */
const SCROLLING_MS = 400;

/** `preview` shows a selection while it is being dragged. */
export function addGestures(stack: HTMLElement, scale: Scale, preview: (range: Range | null) => void): void {
  const xOf = (event: MouseEvent): number => event.clientX - stack.getBoundingClientRect().left;
  const isOnPlot = (event: MouseEvent): boolean =>
    scale.isInside(xOf(event)) && (event.target as Element).closest("canvas, .plot") !== null;
  let pointedAt: number | undefined;
  stack.addEventListener("pointermove", (event) => {
    pointedAt = isOnPlot(event) ? xOf(event) : undefined;
  });
  stack.addEventListener("pointerleave", () => {
    pointedAt = undefined;
  });

  stack.addEventListener("pointerdown", (down) => {
    if (!isOnPlot(down) || down.button > 1) return;
    const pans = down.shiftKey || down.button === 1 || (down.target as Element).closest(".ruler") !== null;
    const start = scale.timeAt(xOf(down));
    const dragging = new AbortController();
    const reached = (event: MouseEvent): Range => [start, scale.timeAt(xOf(event))].sort((a, b) => a - b) as Range;
    let lastX = down.clientX;
    let hasMoved = false;
    const move = (event: PointerEvent): void => {
      hasMoved ||= Math.abs(event.clientX - down.clientX) >= DRAG_PIXELS;
      if (!hasMoved) return;
      stack.setPointerCapture(event.pointerId);
      if (pans) scale.pan((lastX - event.clientX) / scale.plotWidth);
      else preview(reached(event));
      lastX = event.clientX;
    };
    const end = (event: PointerEvent): void => {
      dragging.abort();
      if (hasMoved && !pans && event.type === "pointerup") setState({ selection: reached(event) });
      preview(null);
    };
    addEventListener("pointermove", move, { signal: dragging.signal });
    addEventListener("pointerup", end, { signal: dragging.signal });
    addEventListener("pointercancel", end, { signal: dragging.signal });
  });
  stack.addEventListener("mousedown", (event) => {
    if (!isOnPlot(event)) return;
    // Neither text selection nor autoscroll; but the keys must leave a text field.
    event.preventDefault();
    (document.activeElement as HTMLElement | null)?.blur();
  });
  stack.addEventListener("dblclick", (event) => isOnPlot(event) && scale.zoom(1 / 4, scale.timeAt(xOf(event))));

  let scrolledAt = -Infinity;
  const onWheel = (event: WheelEvent): void => {
    const pixels = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 30;
    const sideways = event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY);
    const cannotZoom = state.view === null && event.deltaY > 0;
    const scrolls = !event.ctrlKey && !sideways && (cannotZoom || event.timeStamp - scrolledAt < SCROLLING_MS);
    if (scrolls || !stack.contains(event.target as Node) || !isOnPlot(event)) {
      scrolledAt = event.timeStamp;
      return;
    }
    event.preventDefault();
    hideTooltip();
    if (sideways) scale.pan(((event.deltaX || event.deltaY) * pixels) / scale.plotWidth);
    else scale.zoom(2 ** ((event.deltaY * pixels) / 200), scale.timeAt(xOf(event)));
  };
  addEventListener("wheel", onWheel, { passive: false });

  const zoom = (factor: number) => () =>
    scale.zoom(factor, pointedAt === undefined ? undefined : scale.timeAt(pointedAt));
  const actions: [keys: string[], action: () => void][] = [
    [["w", "+", "="], zoom(1 / 1.6)],
    [["s", "-", "_"], zoom(1.6)],
    [["a", "arrowleft"], () => scale.pan(-0.15)],
    [["d", "arrowright"], () => scale.pan(0.15)],
    [["0"], () => setState({ view: null })],
    [["z"], () => state.selection && scale.show(state.selection)],
    [["m"], () => setState({ selection: scale.view })],
    [["escape"], () => setState({ selection: null })],
  ];
  addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || event.target instanceof HTMLInputElement) return;
    const action = actions.find(([keys]) => keys.includes(event.key.toLowerCase()));
    if (!action) return;
    event.preventDefault();
    hideTooltip();
    action[1]();
  });
}
