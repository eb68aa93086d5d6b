import { BACKENDS } from './backends';
import type { BenchmarkCase } from './case';
import { computeMaxRelativeError } from './relative-error';
import type { Runner } from './handlers';

/** One backend's measurement for one case, or its error message. */
export interface Cell {
  value?: number;
  /** The relative L2 error of its results against the reference backend's. */
  distance?: number;
  error?: string;
}

export interface Row {
  id: string;
  cells: Record<string, Cell>;
}

/** The first calls are checked one by one, because a backend may switch to a cached plan or a replay. */
const CHECKED_CALLS = 3;
/** The number of rounds. Each round times every backend, so that machine noise affects them all. */
const ROUNDS = 5;
/** A backend this many times slower than the best cannot change a ratio, so it is timed no further. */
const SLOWDOWN_CUTOFF = 30;

interface Participant {
  process: Runner;
  cell: Cell;
  results: Float64Array[][];
}

/** Runs `step` on each of `participants` that has not failed, and records an error in its cell. */
async function runOnEach(
  participants: Participant[],
  step: (participant: Participant) => Promise<unknown>,
): Promise<void> {
  for (const participant of participants.filter(({ cell }) => cell.error === undefined)) {
    try {
      await step(participant);
    } catch (error) {
      participant.cell = { error: (error as Error).message };
    }
  }
}

async function callAndRecord({ process, cell, results }: Participant): Promise<void> {
  const { ms, values } = await process.request('callOnce', undefined, BACKENDS[process.backend].timeoutMs);
  cell.value = Math.min(cell.value ?? Infinity, ms);
  results.push(values);
}

function recordRelativeErrors(participants: Participant[]): void {
  const finished = participants.filter(({ cell }) => cell.error === undefined);
  const reference = Object.keys(BACKENDS)
    .filter((backend) => backend !== 'tenrec')
    .flatMap((backend) => finished.filter(({ process }) => process.backend === backend))[0] as Participant | undefined;
  for (const { cell, results } of finished) {
    if (reference)
      cell.distance = Math.max(...results.map((values, i) => computeMaxRelativeError(values, reference.results[i])));
  }
}

const createParticipant = (process: Runner): Participant => ({ process, cell: {}, results: [] });

function createRow(id: string, participants: Participant[]): Row {
  return { id, cells: Object.fromEntries(participants.map(({ process, cell }) => [process.backend, cell])) };
}

/** Times a case for about `budgetMs` on each backend. The result is the lowest median of a round. */
export async function measureWarm(
  { id, skipsCheck }: BenchmarkCase,
  processes: Runner[],
  budgetMs: number,
): Promise<Row> {
  const participants = processes.map(createParticipant);
  await runOnEach(participants, ({ process }) => process.request('prepare', id));
  for (let call = 0; call < CHECKED_CALLS; call++) await runOnEach(participants, callAndRecord);
  if (!skipsCheck) recordRelativeErrors(participants);
  for (let round = 0; round < ROUNDS; round++) {
    const peers = participants.filter(({ process }) => process.backend !== 'tenrec');
    const bestPeer = Math.min(...peers.map(({ cell }) => cell.value ?? Infinity));
    await runOnEach(participants, async ({ process, cell }) => {
      if (cell.value! > Math.max(budgetMs / ROUNDS, SLOWDOWN_CUTOFF * bestPeer)) return;
      const median = await process.request('callFor', budgetMs / ROUNDS);
      cell.value = round === 0 ? median : Math.min(cell.value!, median);
    });
  }
  for (const process of processes.filter(({ running }) => running)) await process.request('release');
  return createRow(id, participants);
}

/** Runs a whole program once in each of `runs` fresh processes, with cold caches. The result is the lowest time. */
export async function measureCold({ id }: BenchmarkCase, processes: Runner[], runs: number): Promise<Row> {
  const participants = processes.map(createParticipant);
  for (let run = 0; run < runs; run++) {
    await runOnEach(participants, async (participant) => {
      participant.process.stop();
      await participant.process.request('prepare', id);
      await callAndRecord(participant);
      participant.process.stop();
    });
  }
  recordRelativeErrors(participants);
  return createRow(id, participants);
}

/**
 * Measures, in fresh processes, the time to load a model and call it once, and the peak memory after a few more calls.
 */
export async function measureStartup({ id }: BenchmarkCase, processes: Runner[]): Promise<[time: Row, memory: Row]> {
  const participants = processes.map(createParticipant);
  const memory: Row = { id: id.replace('models/', 'memory/'), cells: {} };
  await runOnEach(participants, async (participant) => {
    const { process, cell } = participant;
    process.stop();
    const loadMs = await process.request('prepare', id);
    await callAndRecord(participant);
    const startupMs = loadMs + cell.value!;
    for (let call = 0; call < CHECKED_CALLS; call++) await callAndRecord(participant);
    cell.value = startupMs;
    memory.cells[process.backend] = { value: await process.request('getPeakMegabytes') };
    process.stop();
  });
  return [createRow(id.replace('models/', 'startup/'), participants), memory];
}
