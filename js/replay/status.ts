// The replay caches of each model, optimizer and jitted function, and the public query of their status.
import { ENGINE_MISMATCH } from '../tfjs-internals/engine';
import type { LayersModel } from '../tfjs-internals/layers';
import { type CacheOptions, type Replayable, ReplayCache, type ReplayStatus } from './cache';

/** The operations that replay. docs/replay.md says which of them each kind of object has. */
export type ReplayOperation =
  'call' | 'predict' | 'execute' | 'nativeExecutor' | 'evaluate' | 'train' | 'backward' | 'update';

/** The status of each operation that has run. `setup` is present if replay could not be installed in TF.js. */
export type ReplayReport = Partial<Record<ReplayOperation | 'setup', ReplayStatus>>;

type Caches = Partial<Record<ReplayOperation, ReplayCache<Replayable>>>;

const cachesByOwner = new WeakMap<object, Caches>();
/** For each optimizer, the status of the backward pass that preceded its last update. */
const backwardStatuses = new WeakMap<object, ReplayStatus>();
const setupFailures = new Set(ENGINE_MISMATCH === null ? [] : [ENGINE_MISMATCH]);

/** The owner of the cache of backward passes, which belong to no model. */
export const BACKWARD_PASS_OWNER = {};

/** Returns the cache of `operation` of `owner`. On first use, it is created with the result of `getOptions`. */
export function getReplayCache<Owner extends object, Item extends Replayable>(
  owner: Owner,
  operation: ReplayOperation,
  getOptions?: (owner: Owner) => CacheOptions,
): ReplayCache<Item> {
  let caches = cachesByOwner.get(owner);
  if (caches === undefined) cachesByOwner.set(owner, (caches = {}));
  return (caches[operation] ??= new ReplayCache(getOptions?.(owner))) as ReplayCache<Item>;
}

/** Disposes the recordings of every operation of `owner`. */
export function clearReplayCaches(owner: object): void {
  for (const cache of Object.values(cachesByOwner.get(owner) ?? {})) cache.clear();
}

/** Attributes the most recent backward pass to `optimizer`. */
export function attributeBackwardPass(optimizer: object): void {
  const status = cachesByOwner.get(BACKWARD_PASS_OWNER)?.backward?.status;
  if (status !== undefined) backwardStatuses.set(optimizer, { ...status });
}

/** Makes every report include `reason`, for which a part of replay is off. */
export function reportSetupFailure(reason: string): void {
  setupFailures.add(reason);
}

function collectStatuses(owner: object): ReplayReport {
  const caches = Object.entries(cachesByOwner.get(owner) ?? {});
  const backward = backwardStatuses.get(owner);
  return {
    ...(backward && { backward: { ...backward } }),
    ...Object.fromEntries(caches.map(([operation, cache]) => [operation, { ...cache.status }])),
  };
}

/**
 * Returns how the most recent call of each operation of `target` ran, and the reason if it was not replayed.
 *
 * @param target A `GraphModel`, a `LayersModel`, an optimizer or a result of `jit`. Without it, the report is on the
 * most recent backward pass, such as that of `tf.grad`.
 *
 * ```js
 * console.table(getReplayStatus(model));
 * ```
 */
export function getReplayStatus(target: object = BACKWARD_PASS_OWNER): ReplayReport {
  if (Object(target) !== target) {
    const actual = target === null ? 'null' : typeof target;
    throw new Error(`getReplayStatus: expected a model, an optimizer or a jitted function, got ${actual}`);
  }
  const { model, optimizer_: ownOptimizer } = target as Partial<LayersModel>;
  const report = { ...collectStatuses(target), ...(model instanceof Object && collectStatuses(model)) };
  // A training step that is not replayed as a whole still replays its backward pass and its update.
  const optimizer = model?.optimizer_ ?? ownOptimizer;
  if (report.train?.mode === 'eager' && optimizer != null) Object.assign(report, collectStatuses(optimizer));
  if (setupFailures.size > 0) report.setup = { mode: 'eager', reason: [...setupFailures].join('; ') };
  return report;
}
