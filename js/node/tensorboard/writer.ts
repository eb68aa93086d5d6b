import { appendFileSync, mkdirSync } from 'node:fs';
import { hostname } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { clearTimeout, setTimeout } from 'node:timers';
import { threadId } from 'node:worker_threads';
import type { Scalar, Tensor } from '@tensorflow/tfjs';
import { callWithLocalErrors } from '../../errors';
import { checkArgument, checkInteger, checkOneOf } from '../arguments';
import { computeHistogram } from './buckets';
import { encodeHistogramRecord, encodeScalarRecord, encodeVersionRecord } from './events';

/** Appends summaries to one event file. Queued summaries are flushed when the process exits. */
export class SummaryFileWriter {
  private queue: Uint8Array[] = [encodeVersionRecord()];
  private timer?: NodeJS.Timeout;

  constructor(
    private readonly file: string,
    private readonly maxQueue: number,
    private readonly flushMillis: number,
  ) {
    this.flush();
  }

  /** Records `value` at `step` in the series `name`. `description` is Markdown. */
  scalar(name: string, value: Scalar | number, step: number, description?: string): void {
    checkSummaryArguments('scalar', name, step, description);
    checkArgument(
      typeof value === 'number' || value?.rank === 0,
      'scalar: value',
      'a number or a tensor of rank 0',
      value,
    );
    this.enqueue(encodeScalarRecord(name, step, typeof value === 'number' ? value : value.dataSync()[0], description));
  }

  /** Records a histogram of the finite elements of `data` in `buckets` equal intervals. `description` is Markdown. */
  histogram(name: string, data: Tensor, step: number, buckets = 30, description?: string): void {
    checkSummaryArguments('histogram', name, step, description);
    checkOneOf('histogram: data.dtype', data?.dtype, ['float32', 'int32', 'bool']);
    checkInteger('histogram: buckets', buckets, 1);
    this.enqueue(encodeHistogramRecord(name, step, computeHistogram(data.dataSync(), buckets), description));
  }

  /** Writes the queued summaries. If that throws, they stay queued. */
  flush(): void {
    clearTimeout(this.timer);
    this.timer = undefined;
    if (this.queue.length === 0) return;
    callWithLocalErrors(() => {
      // A program may delete the log directory between runs.
      mkdirSync(dirname(this.file), { recursive: true });
      appendFileSync(this.file, Buffer.concat(this.queue));
    });
    this.queue = [];
  }

  private enqueue(record: Uint8Array): void {
    if (this.queue.push(record) > this.maxQueue) this.flush();
    else this.timer ??= setTimeout(flushOrWarn, this.flushMillis, this).unref();
  }
}

/** Flushes `writer` from a timer or at exit, where no caller can catch an error. */
function flushOrWarn(writer: SummaryFileWriter): void {
  try {
    writer.flush();
  } catch (error) {
    console.warn(`Summaries for TensorBoard could not be written: ${(error as Error).message}`);
  }
}

function checkSummaryArguments(caller: string, name: string, step: number, description?: string): void {
  checkArgument(typeof (description ?? '') === 'string', `${caller}: description`, 'a string', description);
  checkArgument(typeof name === 'string', `${caller}: name`, 'a string', name);
  checkArgument(Number.isSafeInteger(step), `${caller}: step`, 'an integer', step);
}

/** The writer of each directory. TensorBoard tails only one event file per directory. */
const writers = new Map<string, SummaryFileWriter>();

/** The maximum delay that `setTimeout` accepts. */
const MAX_DELAY_MS = 2 ** 31 - 1;

/** Returns `value` clamped to the range from 0 to `max`. Throws if it is not a number. */
function clampNumber(name: string, value: number, max: number): number {
  checkArgument(typeof value === 'number' && !Number.isNaN(value), name, 'a number', value);
  return Math.min(Math.max(value, 0), max);
}

/**
 * Returns the writer of TensorBoard summaries for the directory `logdir`.
 *
 * @param maxQueue The maximum number of queued summaries; one more triggers a flush. Default: 10.
 * @param flushMillis The maximum time that a summary stays queued, in milliseconds. Default: 120,000.
 * @param filenameSuffix The suffix of the event file's name. Default: `.v2`.
 */
export function summaryFileWriter(
  logdir: string,
  maxQueue?: number | null,
  flushMillis?: number | null,
  filenameSuffix?: string | null,
): SummaryFileWriter {
  checkArgument(typeof logdir === 'string' && logdir !== '', 'summaryFileWriter: logdir', 'a non-empty string', logdir);
  maxQueue = clampNumber('summaryFileWriter: maxQueue', maxQueue ?? 10, Infinity);
  flushMillis = clampNumber('summaryFileWriter: flushMillis', flushMillis ?? 120_000, MAX_DELAY_MS);
  filenameSuffix ??= '.v2';
  const directory = resolve(logdir);
  let writer = writers.get(directory);
  if (!writer) {
    const name = ['events.out.tfevents', Math.floor(Date.now() / 1000), hostname(), process.pid, threadId].join('.');
    writer = new SummaryFileWriter(join(directory, name + filenameSuffix), maxQueue, flushMillis);
    if (writers.size === 0) process.once('exit', () => writers.forEach(flushOrWarn));
    writers.set(directory, writer);
  }
  return writer;
}
