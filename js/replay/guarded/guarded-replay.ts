// Replays a recording that has guarded functions.
//
// A guarded function is the program's own code inside a model, such as a custom layer or a loss: see `trace.ts`.
import { type Tensor, type TensorContainer, tidy } from '@tensorflow/tfjs-core';
import type { TenrecBackend } from '../../engine/backend';
import { runWithTape, type TapeNode } from '../../tfjs-internals/engine';
import { canOverride, withOverrides } from '../../tfjs-internals/patch';
import type { ReplayCache } from '../cache';
import type { Recording } from '../recording';
import { Verifier } from './verifier';

let activeReplayCount = 0;

/** Returns true while guarded functions run on placeholders, or their call is finished eagerly. */
export function isGuardedReplayActive(): boolean {
  return activeReplayCount > 0;
}

/**
 * Returns the result of a call with the argument tensors `inputs`. It replays `recording` if the guarded functions match
 * their trace. Otherwise it finishes the call through `runEagerly`, and sets the reason in `cache`.
 */
export function replayGuarded<Result>(
  cache: ReplayCache<Recording<Result>>,
  backend: TenrecBackend,
  recording: Recording<Result>,
  inputs: Tensor[],
  runEagerly: () => Result,
): Result {
  const { trace, snapshot } = recording.guardedCalls!;
  const verifier = new Verifier(trace, { runEagerly, snapshot });
  const overrides = verifier.createOverrides(backend);
  if (!overrides.every(canOverride)) {
    cache.fallBack("TF.js's engine is read-only");
    return runEagerly();
  }
  const hasStateChanged = (isLastCall: boolean): boolean =>
    !snapshot.isCurrent() || (isLastCall && !recording.isCurrent(backend));
  const verify = (): void => withOverrides(overrides, () => verifier.run(hasStateChanged));
  const tape: TapeNode[] = [];
  let result!: Result;
  activeReplayCount++;
  try {
    tidy(() => {
      if (trace.isTraining) runWithTape(tape, verify);
      else verify();
      trace.inputs = verifier.inputs;
      result = verifier.recovery === null ? recording.replay(inputs) : (verifier.recovery.finish(tape) as Result);
      return result as TensorContainer;
    });
  } finally {
    activeReplayCount--;
    trace.inputs = [];
    for (const { saved } of tape) for (const tensor of saved) tensor.dispose();
    verifier.dispose();
  }
  recording.divergenceCount = verifier.recovery === null ? 0 : recording.divergenceCount + 1;
  if (verifier.recovery !== null) cache.fallBack(verifier.recovery.reason);
  return result;
}
