/** The way in to merging reports, which is loaded on demand so that the library starts fast. */

/** Merges the reports that command-line arguments name, prints the table and gives the exit code. */
export async function mergeReports(args: readonly string[]): Promise<number> {
  return (await import("./cluster/command.ts")).mergeCommand(args);
}
