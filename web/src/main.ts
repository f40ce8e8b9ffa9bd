import { Embedded } from "./data/embedded";
import { Served } from "./data/served";
import type { Store } from "./data/store";
import { element } from "./dom";
import { live } from "./live";
import { overview } from "./overview";
import { rangeSections } from "./range/section";
import { state } from "./state";
import { wholeRunSections } from "./tables";
import { followTheme } from "./theme";
import { timelineSection } from "./timeline/section";

function show(store: Store): void {
  const sections = [overview(store), timelineSection(store), rangeSections(store)];
  document.body.append(
    element(
      "main",
      "",
      ...sections,
      live("", ["theme"], () => wholeRunSections(store.report)),
    ),
  );
  // The charts are drawn in the next frame.
  if (state.view)
    requestAnimationFrame(() => requestAnimationFrame(() => document.getElementById("timeline")?.scrollIntoView()));
}

followTheme();
(Embedded.isPresent ? Embedded.open() : Served.open()).then(show, (error: Error) => {
  const why = `This page cannot read its data: ${error.message}. It must be copied whole, and needs a browser from 2023 or later.`;
  document.body.append(element("main", "", element("p", "warning", why)));
});
