import { readFileSync, writeFileSync } from 'node:fs';
import { availableParallelism, cpus } from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { resolveFromCaller, root } from '../scripts/run';
import { BACKENDS, isInstalled } from './backends';
import type { BenchmarkCase, Settings } from './case';
import { listCases } from './cases';
import { Chromium } from './chromium';
import type { Runner } from './handlers';
import { measureWarm, measureCold, measureStartup, type Row } from './measure';
import { writeCrops, writePhotos } from './photos';
import { BackendProcess, compileWorker } from './backend-process';
import { type Comparison, exceedsTolerance, getCaseName, computeSpeedup, Table } from './report';

/** The milliseconds for which each backend runs each case of a group. */
const BUDGET_MS_BY_GROUP: Record<string, number> = {
  models: 750,
  elementwise: 300,
  ops: 300,
  training: 1500,
  workloads: 1500,
  dynamic: 1500,
  kernels: 75,
  images: 500,
  libraries: 1500,
  sizes: 200,
};
const GROUPS = [...Object.keys(BUDGET_MS_BY_GROUP), 'programs'];
/** The number of runs of a whole program on each backend. */
const PROGRAM_RUNS = 3;
const DEFAULT_FILTER = '^(models|elementwise|ops|training)/';

const USAGE = `Usage: npm run bench -- [FILTER] [options]

FILTER is a regular expression that is matched against group/name, ignoring case.
Groups: startup ${GROUPS.join(' ')}. Default: ${DEFAULT_FILTER}

  --peers DIR       a directory whose node_modules holds the peers and the models
  --backends A,B    any of ${Object.keys(BACKENDS).join(', ')} (default: all that are installed)
  --models FILE     another list in the format of bench/models.json
  --engines FILE    times of other engines to compare with, as {model: {engine: ms}}
  --effort N        run each case N times as long (default 1)
  --resident        create the inputs of ops once, instead of on each call
  --wasm            run Tenrec on wasm (after npm run build:wasm)
  --gpu             run Tenrec on the GPU
  --chromium N      run the models on wasm in Chromium, with N threads
  --json FILE       also write all results to a file`;

const { values: options, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    peers: { type: 'string' },
    backends: { type: 'string' },
    models: { type: 'string' },
    engines: { type: 'string' },
    effort: { type: 'string', default: '1' },
    resident: { type: 'boolean', default: false },
    wasm: { type: 'boolean', default: false },
    gpu: { type: 'boolean', default: false },
    chromium: { type: 'string' },
    json: { type: 'string' },
    help: { type: 'boolean' },
  },
});

const settings: Settings = {
  root,
  peers: resolveFromCaller(options.peers ?? root),
  models: resolveFromCaller(options.models ?? join(__dirname, 'models.json')),
  cacheDirectory: join(root, 'node_modules', '.cache', 'tenrec-bench'),
  resident: options.resident,
  tenrecBackend: options.gpu ? 'tenrec-gpu' : options.wasm ? 'tenrec-wasm' : 'tenrec',
};

function chooseBackends(): string[] {
  const installed = Object.keys(BACKENDS).filter((backend) => isInstalled(backend, settings));
  const chosen = options.backends?.split(',') ?? installed;
  const missing = chosen.find((backend) => !installed.includes(backend));
  if (missing !== undefined) throw new Error(`No backend "${missing}" is installed; found ${installed.join(', ')}.`);
  return chosen;
}

function compareWithPeers(backends: string[]): Comparison {
  return { title: 'vs best', baselines: backends.filter((backend) => backend !== 'tenrec') };
}

async function runStartup(cases: BenchmarkCase[], processes: Runner[]): Promise<Row[]> {
  const backends = processes.map(({ backend }) => backend);
  const comparisons = [{ title: 'vs node', baselines: ['tfjs-node'] }];
  const pairs: [Row, Row][] = [];
  for (const model of cases) pairs.push(await measureStartup(model, processes));
  ['load and first call (ms)', 'peak memory (MB)'].forEach((title, i) => {
    const table = new Table(title, backends, comparisons);
    pairs.forEach((pair) => table.add(pair[i]));
    table.finish();
  });
  return pairs.flat();
}

async function runGroup(group: string, cases: BenchmarkCase[], processes: Runner[]): Promise<Row[]> {
  const engineJson =
    group === 'models' && options.engines ? readFileSync(resolveFromCaller(options.engines), 'utf8') : '{}';
  const engineTimes = JSON.parse(engineJson) as Record<string, Record<string, number> | undefined>;
  const engines = [...new Set(Object.values(engineTimes).flatMap((times) => Object.keys(times!)))];
  const backends = processes.map(({ backend }) => backend);
  const comparisons = [
    compareWithPeers(backends),
    ...(engines.length > 0 ? [{ title: 'vs engines', baselines: engines }] : []),
  ];
  const table = new Table(`${group} (ms)`, [...backends, ...engines], comparisons);
  const effort = Number(options.effort);
  const worstFirst = group === 'kernels';
  const rows: Row[] = [];
  for (const benchmarkCase of cases) {
    const row = await (group === 'programs'
      ? measureCold(benchmarkCase, processes, Math.ceil(PROGRAM_RUNS * effort))
      : measureWarm(benchmarkCase, processes, BUDGET_MS_BY_GROUP[group] * effort));
    for (const [engine, value] of Object.entries(engineTimes[getCaseName(row)] ?? {})) row.cells[engine] = { value };
    rows.push(row);
    // A library keeps its models between cases, but `release` has disposed their tensors.
    if (group === 'libraries') processes.forEach((process) => process.stop());
    if (!worstFirst) table.add(row);
  }
  const getSortKey = (row: Row) => computeSpeedup(row, comparisons[0]) ?? 0;
  if (worstFirst) rows.sort((a, b) => getSortKey(a) - getSortKey(b)).forEach((row) => table.add(row));
  table.finish();
  return rows;
}

async function runAll(filter: RegExp, processes: Runner[]): Promise<Row[]> {
  const cases = listCases(settings);
  const rows: Row[] = [];
  // This comes first because a child's peak memory starts from its parent's, which grows.
  const startups = cases.filter(({ id }) => id.startsWith('models/') && filter.test(id.replace('models/', 'startup/')));
  if (startups.length > 0) rows.push(...(await runStartup(startups, processes)));
  for (const group of GROUPS) {
    const chosen = cases.filter(({ id }) => id.startsWith(`${group}/`) && filter.test(id));
    if (chosen.length === 0) continue;
    if (['images', 'libraries', 'sizes', 'programs'].includes(group)) await writePhotos(settings.cacheDirectory);
    if (group === 'programs') await writeCrops(join(settings.cacheDirectory, 'crops'), 32);
    rows.push(...(await runGroup(group, chosen, processes)));
  }
  if (rows.length === 0) throw new Error(`No case matches ${filter}.`);
  return rows;
}

async function main(): Promise<void> {
  if (options.help) return console.log(USAGE);
  if (!(Number(options.effort) > 0)) throw new Error(`--effort must be a positive number, not "${options.effort}".`);
  const chromium = options.chromium === undefined ? null : await Chromium.start(Number(options.chromium), settings);
  const processes = chromium?.runners ?? chooseBackends().map((backend) => new BackendProcess(backend, settings));
  const machine = `${cpus()[0].model}, ${availableParallelism()} cores, ${chromium?.name ?? `Node ${process.version}`}`;
  console.log(machine);
  compileWorker(settings);
  try {
    const filter = positionals.join('|') || (chromium ? '^models/' : DEFAULT_FILTER);
    const rows = await runAll(new RegExp(filter, 'i'), processes);
    if (options.json) writeFileSync(resolveFromCaller(options.json), JSON.stringify({ machine, rows }, null, 1));
    if (rows.some(({ cells }) => exceedsTolerance(cells.tenrec))) process.exitCode = 1;
  } finally {
    processes.forEach((process) => process.stop());
    await chromium?.close();
  }
}

main().catch((error: Error) => {
  console.error(error.message);
  process.exitCode = 1;
});
