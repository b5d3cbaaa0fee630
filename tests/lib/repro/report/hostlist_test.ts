import assert from "node:assert/strict";
import { compressHostList, expandHostList } from "../../../../lib/repro/report/cluster/hostlist.ts";

Deno.test("expandHostList() expands ranges as Slurm does", () => {
  for (
    const [list, hosts] of [
      ["node[01-03,07],gpu5", "node01 node02 node03 node07 gpu5"],
      ["n[9-11]", "n9 n10 n11"],
      ["r[1-2]n[08-09].lab", "r1n08.lab r1n09.lab r2n08.lab r2n09.lab"],
      ["\ufeffa\r\nb, a\n", "a b"],
    ]
  ) assert.equal(expandHostList(list!).join(" "), hosts);
});

Deno.test("expandHostList() refuses a list that is malformed, empty or endless", () => {
  const endless = ["n[1-99999999999]", "a[1-999]b[1-999]", "a[1-60000],b[1-60000]"];
  for (const list of ["", ",", "n[1-2", "n]", "n[]", "n[a-c]", "n[3-1]", "n[[1]]", ...endless]) {
    assert.throws(() => expandHostList(list), RangeError, list);
  }
});

Deno.test("compressHostList() gives a list that expands to the same hosts", () => {
  const hosts = "n03 n01 n02 n07 n9 n10 login gpu5 7 8 a.lab".split(" ");
  assert.equal(compressHostList(hosts), "n[01-03,07,10],n9,login,gpu5,[7-8],a.lab");
  assert.deepEqual(expandHostList(compressHostList(hosts)).sort(), hosts.toSorted());
});
