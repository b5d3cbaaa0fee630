/** Running a script that a test acts on part of the way through. */

/** Starts a script, and waits until its standard error matches. `numbers` are the groups. */
export async function started(args, pattern, { before = [] } = {}) {
  const [program, ...rest] = [...before, Deno.execPath(), "run", "-A", ...args];
  const options = { args: rest, env: { NO_COLOR: "1" }, stdout: "piped", stderr: "piped" };
  const child = new Deno.Command(program, options).spawn();
  const stdout = new Response(child.stdout).text();
  const matched = Promise.withResolvers();
  const ended = (async () => {
    let stderr = "";
    for await (const text of child.stderr.pipeThrough(new TextDecoderStream())) {
      const match = (stderr += text).match(pattern);
      if (match) matched.resolve(match.slice(1).map(Number));
    }
    matched.reject(new Error(`It ended too soon: ${stderr}`));
    return { ...await child.status, stdout: await stdout, stderr };
  })();
  return { child, ended, numbers: await matched.promise };
}
