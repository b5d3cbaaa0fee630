import assert from "node:assert/strict";
import { deno, ROOT } from "../support.ts";

Deno.test("a Deno that is too old says so before anything else runs", async () => {
  const { code, stderr } = await deno([
    "eval",
    `Object.defineProperty(Deno, "version", { value: { deno: "2.6.1" } });
    await import(${JSON.stringify(`${ROOT}mod.ts`)});`,
  ]);
  assert.equal(code, 1);
  assert.match(stderr, /needs Deno 2\.9 or later, and this is 2\.6\.1/);
});
