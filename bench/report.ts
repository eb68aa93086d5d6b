import { TOLERANCE } from './relative-error';
import type { Cell, Row } from './measure';

const NAME_WIDTH = 42;
const CELL_WIDTH = 12;

/** A column that shows Tenrec's speedup over the best of the columns `baselines`. */
export interface Comparison {
  title: string;
  baselines: string[];
}

export function computeSpeedup({ cells }: Row, { baselines }: Comparison): number | undefined {
  const best = Math.min(...baselines.map((baseline) => cells[baseline]?.value ?? Infinity));
  const tenrecValue = cells.tenrec?.value;
  return tenrecValue === undefined || best === Infinity ? undefined : best / tenrecValue;
}

export function exceedsTolerance(cell: Cell | undefined): boolean {
  return (cell?.distance ?? 0) > TOLERANCE;
}

function formatCell(cell: Cell | undefined): string {
  if (cell?.value === undefined) return '- ';
  return (cell.value < 100 ? cell.value.toPrecision(3) : cell.value.toFixed(0)) + (exceedsTolerance(cell) ? '!' : ' ');
}

const formatRatio = (value: number | undefined) => (value === undefined ? '- ' : `${value.toFixed(2)}x`);

/** Prints one group's table. */
export class Table {
  private readonly rows: Row[] = [];

  constructor(
    title: string,
    private readonly columns: string[],
    private readonly comparisons: Comparison[],
  ) {
    console.log();
    this.print(
      title,
      [...columns, ...comparisons.map(({ title }) => title)].map((heading) => `${heading} `),
    );
  }

  add(row: Row): void {
    this.rows.push(row);
    const ratios = this.comparisons.map((comparison) => formatRatio(computeSpeedup(row, comparison)));
    this.print(`  ${getCaseName(row)}`, [...this.columns.map((column) => formatCell(row.cells[column])), ...ratios]);
  }

  /** Prints the summary lines, then the errors and mismatches. */
  finish(): void {
    const ratios = this.comparisons.map((comparison) =>
      this.rows.flatMap((row) => computeSpeedup(row, comparison) ?? []),
    );
    const blanks = this.columns.map(() => '');
    for (const [name, summarize] of Object.entries({
      geomean: computeGeomean,
      worst: (values: number[]) => Math.min(...values),
    })) {
      this.print(`  ${name}`, [
        ...blanks,
        ...ratios.map((values) => formatRatio(values.length ? summarize(values) : undefined)),
      ]);
    }
    for (const row of this.rows) {
      for (const [backend, cell] of Object.entries(row.cells)) {
        const location = `${backend} on ${getCaseName(row)}`;
        if (cell.error !== undefined) console.log(`  - ${location}: ${cell.error.split('\n')[0].slice(0, 160)}`);
        if (exceedsTolerance(cell))
          console.log(`  ! ${location}: values differ by ${cell.distance!.toExponential(1)} relative L2`);
      }
    }
  }

  private print(name: string, cells: string[]): void {
    console.log(name.padEnd(NAME_WIDTH) + cells.map((cell) => cell.padStart(CELL_WIDTH)).join(''));
  }
}

export function getCaseName({ id }: { id: string }): string {
  return id.slice(id.indexOf('/') + 1);
}

export function computeGeomean(values: number[]): number {
  return Math.exp(values.reduce((sum, value) => sum + Math.log(value), 0) / values.length);
}
