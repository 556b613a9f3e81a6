// The parts of ../openapi.yaml that the console reads.

interface Overview {
  version: string; engine: string; caller?: string; shared_journal: boolean; time: string;
  problems: Problem[]; pipelines: Pipeline[]; sinks: Sink[];
}
interface Problem { kind: string; tenant?: string; name?: string; timeline?: string; state: string; since?: string; reason: string; remedy: string }
interface Sink {
  tenant: string; timeline: string; label: string; pipeline?: string; state: string; connector?: string; versions?: string[];
  writers: number; coordinators: number; rows: number; bytes: number; commits: number; commit_seconds: number; staged_seconds: number;
  last_commit?: string; last_committed?: string; last_error?: { error: string; at: string }; dead_letters: number;
}
interface Epoch { epoch: string; state: string; stages: number; rows: number; changed: string; failure?: string; leftover?: boolean }
interface Letter { id: string; epoch: string; column?: string; reason: string; op: string }
interface LogLine { time: string; level: string; msg: string; [field: string]: unknown }
interface Pipeline {
  name: string; tenant: string; state: string; phase?: string; error?: string; rows_read: number; rows_committed: number; restarts: number;
  last_commit?: string; lag?: { unit: string; total: number }; task_groups?: Group[];
}
interface Group { id: number; partitions: string[]; partition_count: number; started: string; rollovers: number; error?: string }
interface Details extends Pipeline { definition?: object; offsets?: Record<string, unknown> }
interface Version {
  name: string; version: string; description?: string; guarantee: string; sha256: string; size: number; signers: string[]; tenant?: string;
  state: string; arrived?: string; addresses?: string[]; properties?: { name: string; type?: string; secret?: boolean }[];
}
interface Tenant {
  name: string; allow_net?: string[]; allow_dir?: string[]; secrets?: { name: string }[];
  quotas: Record<string, { limit?: number; used: number; reached: number }>;
}

type Child = Node | string | number | false | undefined | Child[];
/** A time in milliseconds, and the value then. */
type Point = [number, number];
/** What every page is made from. `order` runs one, tells how it ended, and draws the page again. */
interface Context {
  status: Overview;
  path: string[];
  order(doing: string, run: () => Promise<string>): void;
  redraw(): void;
}
