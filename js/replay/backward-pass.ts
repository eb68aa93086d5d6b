// Guarded replay of backward passes. The forward pass may run any code of the program, so it runs eagerly on every
// call. If its gradient tape matches a recorded one, the backward pass is replayed on the tensors that the tape saved.
import { type Tensor, tidy } from '@tensorflow/tfjs-core';
import * as internals from '../tfjs-internals/engine';
import type { EngineMethods, GradientsResult, TapeNode } from '../tfjs-internals/engine';
import { canOverride, type Override, patchMethod, withOverrides } from '../tfjs-internals/patch';
import { getReplayBackend, type RecordingCache, runKeyedCall } from './replay-call';
import { BACKWARD_PASS_OWNER, getReplayCache } from './status';
import { isTensor } from './structure';
import { computeTapeKey, type NodeDetails } from './tape-key';

type Gradients = GradientsResult['grads'];

const CLONE_DETAILS: NodeDetails = { kind: 'clone' };

/** Returns the overrides that append to `details` one element for each node that is added to the tape. */
function createTapeOverrides(details: NodeDetails[]): Override[] {
  let nestedKernels: unknown[] = [];
  return [
    internals.interceptEngineMethod('runKernel', (runKernel, kernelName, inputs, attrs) => {
      if (internals.isInKernel()) nestedKernels.push(kernelName, attrs);
      return runKernel(kernelName, inputs, attrs);
    }),
    internals.interceptEngineMethod(
      'addTapeNode',
      (addTapeNode, name, inputs, outputs, customGradient, saved, attrs) => {
        addTapeNode(name, inputs, outputs, customGradient, saved, attrs);
        // Inside a kernel, only the clones of saved tensors are added to the tape.
        if (internals.isInKernel()) return void details.push(CLONE_DETAILS);
        details.push(
          customGradient == null ? { kind: 'kernel', attrs } : { kind: 'customGrad', kernels: nestedKernels },
        );
        nestedKernels = [];
      },
    ),
  ];
}

/** Disposes the saved tensors of `tape`, as TF.js does at the end of a backward pass. */
function releaseTape(tape: TapeNode[]): void {
  for (const { saved } of tape) for (const tensor of saved) tensor.dispose();
}

const getBackwardOptions = () => ({ skipsFirstCall: true });

/** Replaces `Engine.gradients`, whose original is `gradients`. */
function computeGradients(
  gradients: OmitThisParameter<EngineMethods['gradients']>,
  ...[forward, xs, dy, allowNoGradients = false]: Parameters<EngineMethods['gradients']>
): GradientsResult {
  const cache: RecordingCache<Gradients> = getReplayCache(BACKWARD_PASS_OWNER, 'backward', getBackwardOptions);
  const differentiate = (f: () => Tensor) => gradients(f, xs, dy, allowNoGradients);
  // TF.js rejects these arguments before it calls `forward`.
  const isInvalid = xs.length === 0 || (dy != null && dy.dtype !== 'float32');
  if (isInvalid || getReplayBackend(cache) === null) return differentiate(forward);
  const details: NodeDetails[] = [];
  const overrides = createTapeOverrides(details);
  if (!overrides.every(canOverride)) {
    cache.fallBack("TF.js's engine is read-only, so the forward pass cannot be observed");
    return differentiate(forward);
  }
  const tape: TapeNode[] = [];
  let value!: Tensor;
  withOverrides(overrides, () => internals.runWithTape(tape, () => (value = tidy('forward', forward))));
  const runEagerly = (): Gradients => differentiate(() => (internals.setActiveTape(tape), value)).grads;
  // The forward pass can have changed the backend or the flags.
  const backend = getReplayBackend(cache);
  if (backend === null || !isTensor(value)) return { value, grads: runEagerly() };
  const { key, inputs, reason } = computeTapeKey(tape, details, { xs, y: value, dy });
  if (reason !== null) {
    cache.fallBack(reason);
    return { value, grads: runEagerly() };
  }
  const grads = runKeyedCall(cache, backend, [`${allowNoGradients}${key}`, inputs], {
    kind: 'backward',
    runRecorded: (_, recorder) => (recorder.bindArguments(inputs), runEagerly()),
    runEagerly,
  });
  releaseTape(tape);
  return { value, grads };
}

/** Patches the engine's method `gradients`, which implements `minimize`, `variableGrads`, `grad` and the like. */
export function enableBackwardPassReplay(): void {
  patchMethod(internals.getEnginePrototype(), 'gradients', (_, gradients, ...args) =>
    computeGradients(gradients, ...args),
  );
}
