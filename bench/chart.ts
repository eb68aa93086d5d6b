// Draws a chart of the results that `npm run bench -- --json FILE` wrote.
//   npx tsx bench/chart.ts FILE... [--filter REGEXP] > chart.svg
import { readFileSync } from 'node:fs';
import { parseArgs } from 'node:util';
import { runScript } from '../scripts/run';
import type { Row } from './measure';
import { computeGeomean, getCaseName, computeSpeedup } from './report';

const BASELINES = ['tfjs-node', 'wasm', 'cpu'];
const [WIDTH, NAME_WIDTH, BAR_WIDTH, TOP, ROW_HEIGHT] = [760, 180, 400, 64, 22];

interface Bar {
  name: string;
  speedup: number;
  note: string;
}

const escapeXml = (text: string) => text.replace(/[<&]/g, (character) => `&#${character.charCodeAt(0)};`);
const renderText = (x: number, y: number, content: string, attributes = '') =>
  `<text x="${x.toFixed(0)}" y="${y}" ${attributes}>${escapeXml(content)}</text>`;
const roundMs = (value: number) => Number(value.toPrecision(3));

function createBar(row: Row): Bar[] {
  const [speedup, tenrecMs] = [computeSpeedup(row, { title: '', baselines: BASELINES }), row.cells.tenrec?.value];
  if (speedup === undefined || tenrecMs === undefined) return [];
  return [{ name: getCaseName(row), speedup, note: `${roundMs(tenrecMs)} ms against ${roundMs(tenrecMs * speedup)}` }];
}

function renderChart(bars: Bar[], machine: string): string {
  const scale = BAR_WIDTH / Math.max(1, ...bars.map(({ speedup }) => speedup));
  const [bottom, parityX] = [TOP + ROW_HEIGHT * bars.length, NAME_WIDTH + Math.round(scale)];
  const mean = computeGeomean(bars.map(({ speedup }) => speedup)).toFixed(1);
  const title = `Tenrec's speed over the fastest TF.js backend: ${mean}x as a geometric mean`;
  const rows = bars.flatMap(({ name, speedup, note }, index) => {
    const [y, width] = [TOP + ROW_HEIGHT * index, Math.round(speedup * scale)];
    return [
      renderText(NAME_WIDTH - 8, y + 13, name, 'text-anchor="end"'),
      `<rect x="${NAME_WIDTH}" y="${y}" width="${width}" height="17" fill="${speedup < 1 ? '#c2410c' : '#2b7bba'}"/>`,
      renderText(NAME_WIDTH + width + 6, y + 13, `${speedup.toFixed(1)}x`, 'font-weight="bold"'),
      renderText(WIDTH - 12, y + 13, note, 'text-anchor="end" fill="#59636e" font-size="11"'),
    ];
  });
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" width="${WIDTH}" height="${bottom + 28}" font-family="sans-serif" font-size="13">`,
    `<title>${title}</title>`,
    '<rect width="100%" height="100%" fill="white"/>',
    renderText(12, 24, title, 'font-size="15" font-weight="bold"'),
    renderText(12, 44, machine, 'fill="#59636e"'),
    ...rows,
    `<path d="M${parityX} ${TOP - 6}V${bottom + 2}" stroke="black" stroke-dasharray="3"/>`,
    renderText(parityX, bottom + 17, 'TF.js', 'text-anchor="middle"'),
    '</svg>',
  ].join('\n');
}

runScript(() => {
  const options = { filter: { type: 'string', default: '^models/' } } as const;
  const { values, positionals } = parseArgs({ allowPositionals: true, options });
  const runs = positionals.map((file) => JSON.parse(readFileSync(file, 'utf8')) as { machine: string; rows: Row[] });
  const rows = runs.flatMap(({ rows }) => rows).filter(({ id }) => new RegExp(values.filter, 'i').test(id));
  const bars = rows.flatMap(createBar).sort((a, b) => b.speedup - a.speedup);
  if (bars.length === 0) throw new Error(`Expected a results file with Tenrec and a baseline for ${values.filter}.`);
  console.log(renderChart(bars, runs[0].machine));
});
