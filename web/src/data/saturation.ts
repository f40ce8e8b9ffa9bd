// How well the job fills its GPUs. crates/analysis/src/saturation/result.rs defines it.

import type { Maybe } from "./report";
import type { Layer, Metric } from "./sheet";

export const GRADES = ["poor", "improve", "acceptable", "good"] as const;

export interface Verdict {
  title: string;
  meaning: string;
  mean: Maybe;
  grade: (typeof GRADES)[number] | null;
  limits: number[];
}

export type Idle = Record<"total" | "mpi" | "computing" | "off_cpu" | "unused", number>;

export interface Distribution extends Metric {
  sources: number;
  mean: Maybe;
  top: number;
  histogram: number[];
  median: Maybe[];
  low: Maybe[];
  high: Maybe[];
}

export interface GpuUse {
  label: string;
  ranks: number[];
  utilisation: Maybe;
  arithmetic: Maybe;
  energy_j: Maybe;
  idle: Idle | null;
}

export interface Saturation {
  from_s: number;
  start_up_s: number;
  utilisation: Verdict;
  arithmetic: Verdict;
  idle: Idle | null;
  notes: string[];
  gpus: GpuUse[];
  metrics: Distribution[];
  gpus_per_row: number;
  maps: Layer[];
}
