/** Stops a Deno that is too old, which would otherwise fail somewhere deep inside. Import it first. */

const [major, minor] = Deno.version.deno.split(".").map(Number);
if (major < 2 || major === 2 && minor < 9) {
  throw new Error(
    `deno-hip needs Deno 2.9 or later, and this is ${Deno.version.deno}. ` +
      "Run `deno upgrade`, or use `npx -y deno@latest` in its place.",
  );
}
