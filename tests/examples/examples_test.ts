import assert from "node:assert/strict";
import { ROOT, script } from "../support.ts";

// Each asserts its own result against the host's.
for (const { name } of Deno.readDirSync(`${ROOT}examples`)) {
  Deno.test(`examples/${name} gets the right result`, async () => {
    const { code, stdout, stderr } = await script(`${ROOT}examples/${name}`);
    assert.equal(code, 0, stderr);
    assert.match(stdout, /^The /);
  });
}
