/** Stopping a run without losing what it has found. */

const NUMBERS = { SIGHUP: 1, SIGINT: 2, SIGQUIT: 3, SIGTERM: 15, SIGXCPU: 24 } as const;
const SIG_IGN = 1n;

/** Whether the run was started under `nohup`, which a listener would undo. */
function ignoresHangUp(): boolean {
  const sigaction = { parameters: ["i32", "u64", "buffer"], result: "i32" } as const;
  const action = new BigUint64Array(32);
  Deno.dlopen("libc.so.6", { sigaction }).symbols.sigaction(NUMBERS.SIGHUP, 0n, action);
  return action[0] === SIG_IGN;
}

/** Aborts when the process is told to end, with the exit code as the reason. */
export function interruption(): AbortSignal {
  const controller = new AbortController();
  for (const [name, number] of Object.entries(NUMBERS)) {
    if (name === "SIGHUP" && Deno.build.os === "linux" && ignoresHangUp()) continue;
    Deno.addSignalListener(name as Deno.Signal, () => controller.abort(128 + number));
  }
  return controller.signal;
}
