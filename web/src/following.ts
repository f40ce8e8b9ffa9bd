// The controls of a page that follows a running job.

import { Served } from "./data/served";
import type { Store } from "./data/store";
import { button, element } from "./dom";
import { notify } from "./state";

const isFollowable = (store: Store): store is Served => store instanceof Served && store.report.job.state === "running";

export function pauseButton(store: Store): HTMLElement[] {
  if (!isFollowable(store)) return [];
  const toggle = (): void => {
    store.isPaused = !store.isPaused;
    notify("status");
  };
  return [button(store.isPaused ? "Follow" : "Pause", toggle)];
}

export function followingState(store: Store): HTMLElement[] {
  if (!isFollowable(store)) return [];
  const state = store.isUnanswered ? store.status : store.isPaused ? "Paused" : "Following the job";
  return [element("span", "hint", state), ...pauseButton(store)];
}
