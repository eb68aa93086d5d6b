// Runs one call by replay, under a recorder or eagerly, as its cache decides.
import { backend as getActiveBackend, dispose, env, getBackend, type Tensor } from '@tensorflow/tfjs-core';
import type { TenrecBackend } from '../engine/backend';
import { isTenrec } from '../engine/register';
import { ENGINE_MISMATCH, isInForwardPass, isProfiling } from '../tfjs-internals/engine';
import type { Override } from '../tfjs-internals/patch';
import type { Replayable, ReplayCache } from './cache';
import { isGuardedReplayActive, replayGuarded } from './guarded/guarded-replay';
import { Recorder, type RecordingKind } from './recorder';
import type { Recording } from './recording';
import { collectTensors, computeStructureKey, createStructureBuilder, trackMutations } from './structure';

export type RecordingCache<Result> = ReplayCache<Recording<Result>>;

/** The ways to run a call whose arguments have the type `Args`. */
export interface CallTarget<Args extends unknown[], Result> {
  kind: RecordingKind;
  /** Runs under `recorder`. In `args`, placeholders replace the tensors. */
  runRecorded(args: Args, recorder: Recorder): Result;
  runEagerly(): Result;
  /** Returns the overrides that are applied during `runRecorded`. */
  createOverrides?(recorder: Recorder): Override[];
}

function findReplayBlocker(): string | null {
  if (ENGINE_MISMATCH !== null) return ENGINE_MISMATCH;
  const backend = getActiveBackend();
  if (!isTenrec(backend)) return `the backend ${getBackend()} does not belong to this version of Tenrec`;
  if (backend.substitute !== null) return 'it is part of another call that is being recorded';
  if (isGuardedReplayActive()) return 'it is part of a call of another model';
  if (isInForwardPass()) return 'it is part of the forward pass of a gradient';
  if (isProfiling()) return 'tf.profile is running';
  return env().getBool('DEBUG') ? 'the flag DEBUG is set' : null;
}

/** Returns the active backend if calls can replay now. Otherwise sets the status of `cache` and returns null. */
export function getReplayBackend(cache: ReplayCache<Replayable>): TenrecBackend | null {
  const blocker = findReplayBlocker();
  if (blocker === null) return getActiveBackend() as TenrecBackend;
  cache.fallBack(blocker);
  return null;
}

/** Replays, records or eagerly runs the call that `key` identifies in `cache`. `inputs` are its argument tensors. */
export function runKeyedCall<Result>(
  cache: RecordingCache<Result>,
  backend: TenrecBackend,
  [key, inputs]: [key: string, inputs: Tensor[]],
  target: CallTarget<[], Result>,
): Result {
  const found = cache.lookUp(key, backend);
  if (found === 'eager') return target.runEagerly();
  if (found !== 'record') {
    return found.guardedCalls === null
      ? found.replay(inputs)
      : replayGuarded(cache, backend, found, inputs, () => target.runEagerly());
  }
  const recorder = new Recorder(backend, target.kind);
  const outcome = recorder.record(() => target.runRecorded([], recorder), target.createOverrides?.(recorder) ?? []);
  if (typeof outcome === 'string') {
    cache.store(key, { reason: outcome, retry: 'never' });
    return target.runEagerly();
  }
  const [result, attempt] = outcome;
  cache.store(key, attempt);
  if (!('item' in attempt) || !attempt.item.isPure || inputs.some((input) => input.isDisposed)) return result;
  // `result` is not computed yet. Replacing it saves planning the same graph a second time.
  dispose(collectTensors(result));
  return attempt.item.replay(inputs);
}

/** Like `runKeyedCall`, for a call that is identified by the structure, shapes and dtypes of `args`. */
export function runCall<Args extends unknown[], Result>(
  cache: RecordingCache<Result>,
  args: Args,
  target: CallTarget<Args, Result>,
): Result {
  const backend = getReplayBackend(cache);
  if (backend === null) return target.runEagerly();
  const inputs: Tensor[] = [];
  const key = computeStructureKey(args, inputs);
  if (key === null) {
    cache.fallBack('an argument holds a disposed tensor, a function or a class instance');
    return target.runEagerly();
  }
  const runRecorded = (_: [], recorder: Recorder): Result => {
    let index = 0;
    const placeholderArgs = createStructureBuilder(args)(() => recorder.addArgument(inputs[index], index++));
    const propagateMutations = trackMutations(placeholderArgs, args);
    try {
      return target.runRecorded(placeholderArgs, recorder);
    } finally {
      if (propagateMutations()) recorder.abort('it changes or disposes its arguments');
    }
  };
  return runKeyedCall(cache, backend, [key, inputs], { ...target, runRecorded });
}
