/** Judges the reports of many hosts together, and ranks the hosts. */

import { plural } from "../../../gpu/format.ts";
import { Screened } from "../explain.ts";
import { byUrgency, judge, type Judgement } from "../judge.ts";
import { type DeviceReport, type Report, wentWrong } from "../schema.ts";

/** A judgement, and where it comes from. */
export interface Row extends Judgement {
  /** The host. */
  host: string;
  /** The report, if there is one. Of its cases, only screens are kept. */
  report?: Report;
}

/** Each host's rows. Both hosts and rows go from worst to best. */
export type Health = Map<string, Row[]>;

/** Judges reports as they come, so that memory holds only rows and the reports with failures. */
export function assess(sources: Iterable<Report | Row>, expected: Iterable<string> = []): Health {
  const screened = new Screened();
  const rowsOf = (whole: Report): Row[] => {
    const report = { ...whole, cases: whole.cases.filter(({ coverage, ecc }) => coverage ?? ecc) };
    return judge(whole, screened).map((it) => ({ ...it, host: report.environment.host, report }));
  };
  // A screen in a later report can bear on a failure in an earlier one.
  const entries: (Report | Row)[] = [];
  for (const source of sources) {
    if ("schema" in source) screened.add(source);
    entries.push(
      ..."schema" in source && !source.cases.some(wentWrong) ? rowsOf(source) : [source],
    );
  }
  const rows = entries.flatMap((entry) => "schema" in entry ? rowsOf(entry) : entry);
  const byHost = Map.groupBy([...rows, ...shortfalls(rows)], ({ host }) => host);
  for (const host of expected) {
    if (byHost.has(host)) continue;
    byHost.set(host, [{ host, state: "missing", advice: "not-tested", detail: "no report" }]);
  }
  const byNumberedName = new Intl.Collator("en", { numeric: true }).compare;
  for (const own of byHost.values()) {
    own.sort((a, b) => byUrgency(a, b) || (a.device ?? -1) - (b.device ?? -1));
  }
  return new Map(
    [...byHost].sort(([a, [x]], [b, [y]]) => byUrgency(x!, y!) || byNumberedName(a, b)),
  );
}

/** Hosts with fewer GPUs, and GPUs with fewer XCDs, than the best of the same model and mode. */
function shortfalls(rows: readonly Row[]): Row[] {
  const gpus = new Map<string, DeviceReport & { host: string; report: Report }>();
  for (const { host, report } of rows) {
    for (const device of report?.environment.devices ?? []) {
      // Masks change the index, and the partitions of one card may share a bus id.
      const isWhole = device.busId && (device.partitionMode ?? "SPX") === "SPX";
      const key = JSON.stringify([host, modelOf(device), isWhole ? device.busId : device.index]);
      const known = gpus.get(key);
      if (!known || (device.xcdCount ?? Infinity) < (known.xcdCount ?? Infinity)) {
        gpus.set(key, { ...device, host, report: report! });
      }
    }
  }
  const short = { state: "short", advice: "unexplained" } as const;
  return [...Map.groupBy(gpus.values(), modelOf).values()].flatMap((peers): Row[] => {
    const hosts = [...Map.groupBy(peers, ({ host }) => host).values()];
    const mostGpus = hosts.reduce((most, own) => Math.max(most, own.length), 0);
    const mostXcds = peers.reduce((most, { xcdCount = 0 }) => Math.max(most, xcdCount), 0);
    return [
      ...hosts.filter((own) => own.length < mostGpus).map((own) => {
        const detail = `${plural(own.length, "GPU")}, where a peer has ${mostGpus}`;
        return { ...short, host: own[0]!.host, report: own[0]!.report, detail };
      }),
      ...peers.filter(({ xcdCount = Infinity }) => xcdCount < mostXcds).map((gpu) => {
        const detail = `${plural(gpu.xcdCount!, "XCD")}, where a peer has ${mostXcds}`;
        const { host, report, index: device, busId } = gpu;
        return { ...short, host, report, device, busId, detail };
      }),
    ];
  });
}

function modelOf({ name, arch, partitionMode }: DeviceReport): string {
  return JSON.stringify([name, arch, partitionMode]);
}

/** Whether there are hosts, and all of them are healthy. */
export function isHealthy(health: Health): boolean {
  return health.size > 0 && health.values().every(([worst]) => worst!.state === "healthy");
}
