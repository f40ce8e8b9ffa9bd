import assert from "node:assert/strict";
import { test } from "node:test";
import { showNumber } from "../src/units";
import examples from "./generated/number-examples.json";

for (const [format, pairs] of Object.entries(examples)) {
  test(`the page writes ${format} as Rust does`, () => {
    const shown = pairs.map(([value]) => [value, showNumber(format, value)]);
    assert.deepEqual(shown, pairs);
  });
}
