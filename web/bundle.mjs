// Writes page.js and page.css into the folder that is given.

import { readFileSync } from "node:fs";
import { build } from "esbuild";

await build({
  entryPoints: [
    { in: "src/main.ts", out: "page" },
    { in: "page.css", out: "page" },
  ],
  outdir: process.argv[2],
  bundle: true,
  minify: true,
  target: "es2022",
  logLevel: "warning",
  banner: { js: `/* Includes uPlot.\n\n${readFileSync("node_modules/uplot/LICENSE", "utf8")}*/` },
});
