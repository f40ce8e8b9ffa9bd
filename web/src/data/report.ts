// The parts of the report that the page reads. crates/analysis/src/report.rs defines them.

import type { Saturation } from "./saturation";
import type { Track } from "./sheet";

export type Maybe = number | null;
export type Range = [from: number, to: number];

export interface Spread {
  share: number;
  min_s: number;
  median_s: number;
  max_s: number;
  max_rank: number;
}

export interface Rank {
  rank: number;
  host: string;
  wall_s: number;
  compute_s: number;
  mpi_s: number;
  wait_s: number;
  transfer_s: number;
  blamed_s: number;
  cpu_s: Maybe;
  run_delay_s: Maybe;
  max_rss_bytes: Maybe;
}

export type Efficiency = Record<"parallel" | "load_balance" | "communication" | "serialisation" | "transfer", Maybe>;

export interface Finding {
  severity: "critical" | "warning" | "note";
  ranks: number[];
  onset_s: Maybe;
  end_s: Maybe;
  lost_fraction: Maybe;
  where: string | null;
  headline: string;
  summary: string;
  evidence: string[];
  advice: string;
}

export interface Proof {
  layer: string;
  focus: Range;
  range: Range;
  plots: Track[];
}

/** crates/render/src/blocks.rs defines it. */
export type Block =
  { kind: "heading" | "paragraph"; text: string } | { kind: "table"; headings: string[]; rows: string[][] };

export interface Report {
  job: {
    id: string;
    command: string;
    mpi: string | null;
    uses_mpi: boolean;
    imported_from: string | null;
    name: string | null;
    cluster: string | null;
    scheduler_job: string | null;
    step: string | null;
    world: number;
    ranks: number;
    state: string;
    start_unix_s: Maybe;
    last_data_unix_s: Maybe;
    duration_s: number;
    from_s: number;
    to_s: number;
    narrowed: boolean;
    clock_error_s: Maybe;
  };
  summary: string[];
  warnings: string[];
  all_clear: string | null;
  findings: Finding[];
  /** One for each finding. */
  proofs: Proof[];
  suspects: number[];
  efficiency: Efficiency;
  phases: { kind: string; from_s: number; to_s: number; steps: Maybe; step_s: Maybe; efficiency: Efficiency }[];
  waiting: {
    measured_fraction: Maybe;
    unattributed_fraction: Maybe;
    culprits: { rank: number; blamed_s: number; share: number; compute_s: number }[];
  };
  steps: { count: Maybe; median_s: Maybe; mean_s: Maybe; counted_by: string | null };
  calls: {
    function: string;
    count: number;
    time_s: number;
    share: number;
    mean_s: Maybe;
    bytes_sent: number;
    bytes_received: number;
  }[];
  sites: { function: string; where: string; count: number; time_s: number }[];
  message_sizes: { min_bytes: number; messages: number; collectives: number }[];
  regions: { name: string; count: number; per_rank: Spread }[];
  values: { name: string; count: number; min: Maybe; mean: Maybe; max: Maybe; last: Maybe }[];
  worlds: {
    world: number;
    ranks: number;
    command: string;
    wall_s: number;
    mpi_s: number;
    bytes_sent: number;
    bytes_received: number;
  }[];
  hosts: {
    host: string;
    ranks: number[];
    cores: Maybe;
    cpu_busy: Maybe;
    memory_total_bytes: Maybe;
    max_memory_used_bytes: Maybe;
    max_swap_used_bytes: Maybe;
    cgroup_throttled_s: Maybe;
  }[];
  gpus: {
    host: string;
    index: number;
    part_of: Maybe;
    name: string | null;
    ranks: number[];
    utilisation: Maybe;
    max_memory_used_bytes: Maybe;
    mean_power_w: Maybe;
    max_temperature_c: Maybe;
    slowed_fraction: Maybe;
  }[];
  saturation: Saturation | null;
  gpu_efficiency: Block[];
  cells: Block[];
  ranks: Rank[];
  pairs: { src: number; dst: number; messages: number; bytes: number; messages_received: Maybe }[];
}
