// Runs models in Chromium on Tenrec's GPU backends and on TF.js's. Each run has a fresh browser, so no shader is
// cached.
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import type { Browser } from 'playwright-core';
import { launchChromium, SOFTWARE_GPU } from '../scripts/chromium';
import { resolveFromCaller, root } from '../scripts/run';
import { readModelEntries } from './cases/models';
import { computeMaxRelativeError } from './relative-error';
import type * as gpuPage from './gpu-page';
import type { Cell, Row } from './measure';
import type { ModelEntry } from './model';
import { exceedsTolerance, Table } from './report';
import { servePage } from './page-server';

declare const bench: typeof gpuPage;

const USAGE = `Usage: npm run bench:gpu -- [FILTER] [options]

FILTER is a regular expression that is matched against webgpu/MODEL and webgl/MODEL.

  --peers DIR     a directory whose node_modules holds the models
  --models FILE   another list in the format of bench/models.json
  --software      use SwiftShader instead of this machine's GPU`;

/** Tenrec's backend for each of TF.js's. */
const TENREC_BACKENDS = { webgpu: 'tenrec-gpu', webgl: 'tenrec-webgl' };
const HARDWARE_GPU = ['--enable-gpu', '--enable-unsafe-webgpu', '--ignore-gpu-blocklist', '--enable-features=Vulkan'];
/** Rounds alternate between the backends, so that machine noise affects both. The lowest median is reported. */
const [ROUNDS, ROUND_MS] = [4, 200];
/** A backend skips the rounds that would make its total time exceed this. */
const MAX_MS = 6000;
const METRICS = ['first call (ms)', 'later calls (ms)', 'dispatches or draws', 'early readbacks'];

const { values: options, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    peers: { type: 'string' },
    models: { type: 'string' },
    software: { type: 'boolean' },
    help: { type: 'boolean' },
  },
});

/** Starts a browser, which it adds to `browsers`, and makes the first two calls of a model there. */
async function startParticipant(url: string, backend: string, entry: ModelEntry, browsers: Browser[]) {
  browsers.unshift(await launchChromium(options.software ? SOFTWARE_GPU : HARDWARE_GPU));
  const page = await browsers[0].newPage();
  await page.goto(url);
  const handlers = await page.evaluateHandle((args) => bench.createPageHandlers(...args), [backend, entry] as const);
  await handlers.evaluate((handlers) => handlers.prepare('model'));
  const first = await handlers.evaluate((handlers) => handlers.callOnce());
  const second = await handlers.evaluate((handlers) => handlers.callWithCounts());
  return { handlers, first, second, steadyMs: second.ms };
}

/** Returns a row for each of `METRICS`. Results are compared with those of Tenrec's CPU backend. */
async function measureModel(
  url: string,
  entry: ModelEntry,
  baseline: keyof typeof TENREC_BACKENDS,
  adapters: Set<string>,
) {
  const browsers: Browser[] = [];
  try {
    const expected = (await startParticipant(url, 'tenrec', entry, browsers)).first.values;
    const participants = [
      await startParticipant(url, TENREC_BACKENDS[baseline], entry, browsers),
      await startParticipant(url, baseline, entry, browsers),
    ];
    adapters.add(await participants[0].handlers.evaluate((handlers) => handlers.getAdapterName()));
    for (let round = 1; round <= ROUNDS; round++) {
      for (const participant of participants.filter(({ steadyMs }) => round * steadyMs < MAX_MS)) {
        const median = await participant.handlers.evaluate((handlers, ms) => handlers.callFor(ms), ROUND_MS);
        participant.steadyMs = Math.min(participant.steadyMs, median);
      }
    }
    const [tenrecCells, baselineCells] = participants.map(({ first, second, steadyMs }): Cell[] => [
      {
        value: first.ms,
        distance: Math.max(...[first, second].map(({ values }) => computeMaxRelativeError(values, expected))),
      },
      ...[steadyMs, second.counts.launches, second.counts.earlyReadbacks].map((value) => ({ value })),
    ]);
    return tenrecCells.map((cell, metricIndex): Row => ({
      id: entry.name,
      cells: { tenrec: cell, [baseline]: baselineCells[metricIndex] },
    }));
  } catch (error) {
    return METRICS.map((): Row => ({ id: entry.name, cells: { tenrec: { error: (error as Error).message } } }));
  } finally {
    await Promise.all(browsers.map((browser) => browser.close()));
  }
}

function printReport(baseline: string, measured: Row[][]): void {
  METRICS.forEach((title, metricIndex) => {
    const comparisons = title.startsWith('early') ? [] : [{ title: 'ratio', baselines: [baseline] }];
    const table = new Table(title, ['tenrec', baseline], comparisons);
    measured.forEach((rows) => table.add(rows[metricIndex]));
    table.finish();
  });
  const sumLaunches = (column: string) => measured.reduce((sum, rows) => sum + (rows[2].cells[column]?.value ?? 0), 0);
  console.log(
    `\nIn total, Tenrec has ${sumLaunches('tenrec')} dispatches or draws, and ${baseline} has ${sumLaunches(baseline)}.`,
  );
  const maxError = Math.max(...measured.map(([{ cells }]) => cells.tenrec.distance ?? Infinity));
  console.log(`Tenrec's values are within ${maxError.toExponential(1)} relative L2 of its CPU backend's.`);
  if (measured.some(([{ cells }]) => cells.tenrec.error !== undefined || exceedsTolerance(cells.tenrec)))
    process.exitCode = 1;
}

async function main(): Promise<void> {
  if (options.help) return console.log(USAGE);
  const cacheDirectory = join(root, 'node_modules', '.cache', 'tenrec-bench', 'gpu');
  const peers = resolveFromCaller(options.peers ?? root);
  const site = await servePage('gpu-page.ts', 'webgpu', { peers, cacheDirectory });
  const entries = readModelEntries({ models: resolveFromCaller(options.models ?? join(__dirname, 'models.json')) });
  const filter = new RegExp(positionals.join('|'), 'i');
  try {
    for (const baseline of ['webgpu', 'webgl'] as const) {
      const [measured, adapters]: [Row[][], Set<string>] = [[], new Set()];
      for (const entry of entries.filter(({ name }) => filter.test(`${baseline}/${name}`))) {
        console.error(`Timing ${baseline}/${entry.name}`);
        measured.push(await measureModel(site.url, entry, baseline, adapters));
      }
      if (measured.length === 0) continue;
      console.log(`\n${TENREC_BACKENDS[baseline]} versus ${baseline}, on ${[...adapters].join()}`);
      printReport(baseline, measured);
    }
  } finally {
    site.close();
  }
}

main().catch((error: Error) => {
  console.error(error.message);
  process.exitCode = 1;
});
