/** Stopping a run without losing what it has found. */

const NUMBERS = { SIGHUP: 1, SIGINT: 2, SIGQUIT: 3, SIGTERM: 15, SIGXCPU: 24 } as const;
const SIG_IGN = 1n;

/** Whether the run was started under `nohup`, which a listener for any signal undoes. */
function ignoresHangUp(): boolean {
  const sigaction = { parameters: ["i32", "u64", "buffer"], result: "i32" } as const;
  const action = new BigUint64Array(32);
  Deno.dlopen("libc.so.6", { sigaction }).symbols.sigaction(NUMBERS.SIGHUP, 0n, action);
  return action[0] === SIG_IGN;
}

/** Aborts when the process is told to end, with the exit code as the reason. */
export function interruption(): AbortSignal {
  const controller = new AbortController();
  const ignored = Deno.build.os === "linux" && ignoresHangUp() && "SIGHUP";
  for (const [name, number] of Object.entries(NUMBERS)) {
    Deno.addSignalListener(name as Deno.Signal, () => {
      if (name !== ignored) controller.abort(128 + number);
    });
  }
  return controller.signal;
}
