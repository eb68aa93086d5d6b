import { join } from 'node:path';
import { CustomCallback, type LayersModel, type Logs } from '@tensorflow/tfjs';
import { checkArgument, checkInteger, checkOneOf } from '../arguments';
import { getMetrics } from '../metrics';
import { type SummaryFileWriter, summaryFileWriter } from './writer';

export interface TensorBoardCallbackArgs {
  /** Whether losses and metrics are written after each batch as well as each epoch. Default: `'epoch'`. */
  updateFreq?: 'batch' | 'epoch';
  /** The interval, in epochs, at which histograms of the weights are written. Default: 0, which writes none. */
  histogramFreq?: number;
}

const VALIDATION_PREFIX = 'val_';

/** Writes a training run to the directories `train` and `val` of `logdir`. */
export class TensorBoardCallback extends CustomCallback {
  private model?: LayersModel;
  private batchCount = 0;
  private readonly writers = new Set<SummaryFileWriter>();

  constructor(
    readonly logdir = './logs',
    args?: TensorBoardCallbackArgs,
  ) {
    const [updateFreq, histogramFreq] = [args?.updateFreq ?? 'epoch', args?.histogramFreq ?? 0];
    checkArgument(typeof logdir === 'string', 'tensorBoard: logdir', 'a string', logdir);
    checkOneOf('tensorBoard: updateFreq', updateFreq, ['batch', 'epoch']);
    checkInteger('tensorBoard: histogramFreq', histogramFreq, 0);
    super({
      onBatchEnd:
        updateFreq === 'batch' ? (_, logs) => this.writeMetrics('batch_', ++this.batchCount, logs) : undefined,
      onEpochEnd: (epoch, logs) => {
        this.writeMetrics('epoch_', epoch + 1, logs);
        if (histogramFreq > 0 && epoch % histogramFreq === 0) this.writeWeights(epoch);
        this.writers.forEach((writer) => writer.flush());
      },
    });
  }

  override setModel(model: LayersModel): void {
    this.model = model;
  }

  private writeMetrics(prefix: string, step: number, logs?: Logs): void {
    for (const [name, value] of getMetrics(logs)) {
      if (name.startsWith(VALIDATION_PREFIX))
        this.getWriter('val').scalar(prefix + name.slice(VALIDATION_PREFIX.length), value, step);
      else this.getWriter('train').scalar(prefix + name, value, step);
    }
  }

  private writeWeights(step: number): void {
    for (const weight of this.model?.weights ?? []) this.getWriter('train').histogram(weight.name, weight.read(), step);
  }

  private getWriter(run: 'train' | 'val'): SummaryFileWriter {
    const writer = summaryFileWriter(join(this.logdir, run));
    this.writers.add(writer);
    return writer;
  }
}

/** Returns a callback for `fit` and `fitDataset` that logs losses, metrics and weights for TensorBoard. */
export function tensorBoard(logdir = './logs', args?: TensorBoardCallbackArgs): TensorBoardCallback {
  return new TensorBoardCallback(logdir, args);
}
