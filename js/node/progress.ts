import { stripVTControlCharacters } from 'node:util';
import { CustomCallback, type Logs, nextFrame, registerCallbackConstructor } from '@tensorflow/tfjs';
import { getMetrics } from './metrics';

/** The minimum interval at which the logger redraws the progress bar and yields to the event loop. */
const REFRESH_INTERVAL_MS = 50;
const REGISTERED = Symbol.for('tenrec.progress');

/** `log` prints each line of `ProgbarLogger`. As in tfjs-node, a program may replace it. */
export const progressBarHelper = { log: (message: string): void => console.log(message) };

/** The callback of `fit` at `verbose: 1`: logs two lines per epoch, and draws a progress bar if stderr is a TTY. */
export class ProgbarLogger extends CustomCallback {
  private epochStartMs = 0;
  private lastBatchEndMs = 0;
  private lastRefreshMs = 0;
  private completedBatchCount = 0;

  constructor() {
    super({
      onEpochBegin: (epoch) => this.beginEpoch(epoch),
      onBatchEnd: (_, logs) => this.endBatch(logs),
      onEpochEnd: (_, logs) => this.endEpoch(logs),
    });
  }

  private beginEpoch(epoch: number): void {
    progressBarHelper.log(`Epoch ${epoch + 1} / ${this.params.epochs as number}`);
    this.epochStartMs = this.lastBatchEndMs = performance.now();
    this.completedBatchCount = 0;
  }

  private async endBatch(logs?: Logs): Promise<void> {
    this.completedBatchCount++;
    this.lastBatchEndMs = performance.now();
    if (this.lastBatchEndMs - this.lastRefreshMs < REFRESH_INTERVAL_MS) return;
    this.lastRefreshMs = this.lastBatchEndMs;
    drawLine(`${this.formatProgress()} ${formatMetrics(logs)}`);
    await nextFrame();
  }

  private async endEpoch(logs?: Logs): Promise<void> {
    drawLine('');
    const ms = this.lastBatchEndMs - this.epochStartMs;
    const steps = (this.params.samples as number | null) ?? this.completedBatchCount;
    progressBarHelper.log(
      `${ms.toFixed(0)}ms ${((1000 * ms) / Math.max(steps, 1)).toFixed(0)}us/step - ${formatMetrics(logs)}`,
    );
    await nextFrame();
  }

  private formatProgress(): string {
    const { samples, batchSize, steps } = this.params as Record<string, number | null>;
    const batchCount = samples == null ? steps : Math.ceil(samples / batchSize!);
    // The length of a dataset may be unknown.
    if (batchCount == null) return `batch ${this.completedBatchCount}`;
    const fraction = Math.min(this.completedBatchCount / batchCount, 1);
    const remainingSeconds = ((this.lastBatchEndMs - this.epochStartMs) / 1000) * (1 / fraction - 1);
    const width = Math.floor((process.stderr.columns ?? 0) / 3);
    return `eta=${remainingSeconds.toFixed(1)} ${'>'.padStart(Math.round(fraction * width), '=').padEnd(width, '-')}`;
  }
}

/** Registers `ProgbarLogger` with TF.js, unless another copy of this package has. */
export function registerProgressLogger(): void {
  if (REGISTERED in CustomCallback) return;
  Object.defineProperty(CustomCallback, REGISTERED, { value: true });
  registerCallbackConstructor(1, ProgbarLogger);
}

/** Overwrites the terminal's current line with `text`, truncated to the terminal's width. */
function drawLine(text: string): void {
  const { stderr } = process;
  if (!stderr.isTTY) return;
  stderr.cursorTo(0);
  stderr.write(text.slice(0, stderr.columns - 1));
  stderr.clearLine(1);
}

function formatMetrics(logs?: Logs): string {
  const fields = getMetrics(logs).map(
    ([name, value]) => `${stripVTControlCharacters(name)}=${getSuccinctNumberDisplay(value)}`,
  );
  return fields.sort().join(' ');
}

/** Formats `value` with at least three significant digits. */
export function getSuccinctNumberDisplay(value: number): string {
  if (typeof value !== 'number') return String(value);
  const magnitude = Math.abs(value);
  if (magnitude > 0 && magnitude < 0.01) return value.toExponential(2);
  return magnitude > 0 && magnitude < 1 ? value.toPrecision(3) : value.toFixed(2);
}
