// `enableReplay`: installs replay in the program's TF.js.
import { losses } from '@tensorflow/tfjs-core';
import { captureBuiltInClass, findRegisteredPrototype } from '../tfjs-internals/classes';
import { captureBuiltInGradients, ENGINE_MISMATCH, getEnginePrototype } from '../tfjs-internals/engine';
import { type GraphModel, probeGraphModel } from '../tfjs-internals/graph-model';
import { type LayersModel, probeLayersModel, PURE_CLASS_NAMES } from '../tfjs-internals/layers';
import { claimPrototype, findPropertyOwner } from '../tfjs-internals/patch';
import { createVersionedSymbol } from '../package-version';
import { enableBackwardPassReplay } from './backward-pass';
import { enableGraphModelReplay } from './graph-model';
import { enablePredictReplay } from './layers-model';
import { enableOptimizerReplay } from './optimizers';
import { reportSetupFailure } from './status';
import { captureBuiltInFunctions, enableTrainingReplay } from './training';

/** Exports of the program's `@tensorflow/tfjs`. */
export interface ModelClasses {
  GraphModel?: { prototype: object };
  LayersModel?: { prototype: object };
  LayerVariable?: { prototype: object };
  metrics?: object;
}

/** Marks a patched prototype, also for other copies of this version of the package. */
const IS_PATCHED = createVersionedSymbol('replay');

/** Calls `patch` once for `prototype`, unless `probe` returns a mismatch. */
function patchOnce(prototype: object | undefined, probe: (prototype: object) => string | null, patch: () => void) {
  if (prototype === undefined || Object.hasOwn(prototype, IS_PATCHED)) return;
  const mismatch = Object.isExtensible(prototype) ? probe(prototype) : 'a prototype of TF.js is not extensible';
  if (mismatch !== null) return reportSetupFailure(mismatch);
  if (claimPrototype(prototype, IS_PATCHED)) patch();
}

/**
 * Makes models, training steps, backward passes and optimizers replay wherever that computes the same result. The
 * layer classes and gradients that are registered at this call are taken as TF.js's own, so call it before registering
 * or patching any.
 *
 * ```js
 * enableReplay(require('@tensorflow/tfjs'));
 * ```
 */
export function enableReplay({ GraphModel, LayersModel, LayerVariable, metrics }: ModelClasses): void {
  if (ENGINE_MISMATCH !== null) return;
  patchOnce(
    getEnginePrototype(),
    () => null,
    () => {
      captureBuiltInGradients();
      enableBackwardPassReplay();
      enableOptimizerReplay();
    },
  );
  patchOnce(GraphModel?.prototype, probeGraphModel, () => {
    enableGraphModelReplay(GraphModel!.prototype as GraphModel);
    captureBuiltInClass(GraphModel!.prototype);
  });
  patchOnce(LayersModel?.prototype, probeLayersModel, () => {
    enablePredictReplay(LayersModel!.prototype as LayersModel);
    enableTrainingReplay(LayersModel!.prototype as LayersModel);
    for (const className of PURE_CLASS_NAMES) captureBuiltInClass(findRegisteredPrototype(className));
    captureBuiltInClass(findPropertyOwner(LayersModel!.prototype, 'addWeight'));
    captureBuiltInClass(LayerVariable?.prototype);
    for (const namespace of [losses, metrics ?? {}]) captureBuiltInFunctions(namespace);
  });
}
