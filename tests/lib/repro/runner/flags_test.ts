import assert from "node:assert/strict";
import { shellCommand } from "../../../../lib/repro/report/shell.ts";
import { Command } from "../../../../lib/repro/runner/command.ts";
import { parseFlags, valuesOf } from "../../../../lib/repro/runner/flags.ts";

const FLAGS = {
  N: { kind: "size", default: 7 },
  memsetval: { kind: "byte" },
  "test-xcd": { kind: "index" },
  timeout: { kind: "seconds" },
  backend: { kind: "text", choices: ["amd", "sim"] },
  filter: { kind: "text" },
  json: { kind: "switch" },
};

const parse = (...args) => valuesOf(FLAGS, parseFlags(FLAGS, args));

Deno.test("sizes are read as people type them", () => {
  const sizes = {
    10013: ["10013", " 10013\r", "10_013", "10,013", "10013B", "0x271d", "0X271D"],
    [256 * 2 ** 20]: ["256M", "256m", "256MiB", "256 mb", "0.25G", "262144k"],
    0x1b: ["0x1b"],
  };
  for (const [size, spellings] of Object.entries(sizes)) {
    for (const text of spellings) assert.equal(parse("-N", text).N, Number(size), text);
  }
});

Deno.test("flags match in any case and any of the usual forms", () => {
  for (const args of [["-n", "5"], ["-N5"], ["--N=5"], ["-N=5"], ["-N", "0x5", "-N", "5"]]) {
    assert.equal(parse(...args).N, 5, `${args}`);
  }
  const values = parse(
    "--MemsetVal=0xA6",
    "--test_xcd",
    "ALL",
    "--backend",
    "SIM",
    "--timeout",
    "2m",
  );
  assert.deepEqual(values, {
    N: 7,
    memsetval: 0xa6,
    "test-xcd": "all",
    timeout: 120,
    backend: "sim",
    filter: undefined,
    json: false,
  });
  assert.equal(parse("--filter", "-n").filter, "-n");
});

Deno.test("a bad value is refused by the flag's name, with what is allowed", () => {
  const cases = [
    ...["-1", "1.5", "0", "", "1e3", "4X", "1,5", "NaN", "99999T"].map((
      text,
    ) => [["-N", text], /^-N must be a whole number of bytes/]),
    [["--memsetval", "0x100"], /^--memsetval must be a byte, from 0 to 0xff/],
    [["--test-xcd", "some"], /^--test-xcd must be a whole number, 0 or more, or all/],
    [["--timeout", "0"], /^--timeout must be above 0/],
    [["--backend", "intel"], /^--backend must be one of amd, sim/],
    [["--filter", "--json"], /^--filter needs a value/],
    [["-N"], /^-N needs a value/],
    [["-N", "1", "-N", "2"], /^-N takes one value, and was given two/],
    [["--json=1"], /^--json takes no value/],
    [["--constructor"], /^Unknown flag/],
    [["extra"], /^Unexpected argument "extra"/],
  ];
  for (const [args, message] of cases) {
    assert.throws(() => parse(...args), { name: "UsageError", message }, `${args}`);
  }
});

Deno.test("a flag may be repeatable, positional or a percentage", () => {
  const flags = {
    device: { kind: "index", repeatable: true },
    file: { kind: "text", positional: true },
    memory: { kind: "size", percent: true },
  };
  const read = (...args) => valuesOf(flags, parseFlags(flags, args));
  assert.deepEqual(read("--device", "2, 0", "a.dot", "--device=2", "--memory", "12.5 %"), {
    device: [2, 0],
    file: "a.dot",
    memory: { percent: 12.5 },
  });
  assert.deepEqual(read("--memory", "1k"), { device: [], file: undefined, memory: 1024 });
  assert.throws(() => read("a.dot", "b.dot"), /Unexpected argument "b.dot"/);
  for (const text of ["0%", "101%", "%"]) assert.throws(() => read("--memory", text), /100%/);
});

Deno.test("--env gives every combination, and refuses what would have no effect", () => {
  const read = (...args) => new Command([{ name: "s", cases: () => ({}) }], args).combinations;
  assert.deepEqual(read("--env", "A=1, 2", "--env", "B=0\\,1", "--env", "A=2,"), [
    { A: "1", B: "0,1" },
    { A: "2", B: "0,1" },
    { A: "", B: "0,1" },
  ]);
  assert.throws(() => read("--env", "A"), /must be NAME=VALUE/);
  assert.throws(() => read("--env", "DENO_HIP_DEVICE=0,1"), /--device decides/);
  const many = [..."ABCDEFGHI"].flatMap((name) => ["--env", `${name}=0,1`]);
  assert.throws(() => read(...many), /at most 256/);
});

Deno.test("a printed command gives the shell the same words back", async () => {
  const words = ["a b", "it's", "$(false)", "drop;stale", "", "*", "plain"];
  const args = ["-c", `printf '%s\\n' ${shellCommand(words)}`];
  const { stdout } = await new Deno.Command("sh", { args }).output();
  assert.equal(new TextDecoder().decode(stdout), words.join("\n") + "\n");
});
