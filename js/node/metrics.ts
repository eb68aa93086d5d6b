import type { Logs } from '@tensorflow/tfjs';

const COUNTER_KEYS = ['batch', 'size', 'num_steps'];

/** Returns the entries of `logs` that are losses or metrics. */
export function getMetrics(logs: Logs = {}): [name: string, value: number][] {
  return Object.entries(logs).filter(([name]) => !COUNTER_KEYS.includes(name));
}
