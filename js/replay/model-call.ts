// Records and replays one call of a LayersModel: a forward pass, an evaluation step or a training step.
import type { Override } from '../tfjs-internals/patch';
import type { GuardedFunction, HookInstaller, ModelHooks } from './guarded/trace';
import { Tracer } from './guarded/tracer';
import type { LayerInspection } from './layer-inspection';
import { createNoiseOverrides, withMasksDisposed } from './noise';
import { type RecordingCache, runCall } from './replay-call';

/**
 * Each guarded call is followed by a comparison of the model's snapshot. This is the number of compared values that
 * take about as long as TF.js needs for one layer, so above it a replay would be slower than eager execution.
 */
const MAX_COMPARISONS_PER_PART = 1000;

function createHookInstaller(inspection: LayerInspection): HookInstaller {
  return (hooks) => [
    ...(inspection.isTraining ? createNoiseOverrides(inspection, (sampler) => hooks.sample(sampler)) : []),
    ...inspection.guardedProperties.map(([object, key]): Override => {
      const fn = Reflect.get(object, key) as GuardedFunction;
      function callGuarded(this: unknown, ...args: unknown[]): unknown {
        return hooks.callGuarded(fn, this, args);
      }
      return [object, key, { value: callGuarded }];
    }),
  ];
}

/**
 * Returns `run(batch)`, by replay if possible. `cache` holds a `LayerInspection`. `runRecorded` replaces `run` under the
 * recorder.
 */
export function runModelCall<Batch, Result>(
  cache: RecordingCache<Result>,
  batch: Batch,
  run: (batch: Batch) => Result,
  runRecorded = run,
): Result {
  const getInspection = () => cache.inspection as LayerInspection;
  return runCall(cache, [batch], {
    kind: 'model',
    runRecorded: ([placeholders]) => withMasksDisposed(getInspection(), () => runRecorded(placeholders)),
    runEagerly: () => run(batch),
    createOverrides: (recorder) => {
      const { guardedProperties, isTraining, parts, snapshot } = getInspection();
      const installHooks = createHookInstaller(getInspection());
      if (guardedProperties.length === 0) {
        const callGuarded: ModelHooks['callGuarded'] = (fn, thisArg, args) => fn.apply(thisArg, args);
        return installHooks({ callGuarded, sample: (sampler) => recorder.addComputedInput(sampler) });
      }
      const tracer = new Tracer(recorder, installHooks, isTraining);
      if (
        guardedProperties.length * snapshot.size >
        MAX_COMPARISONS_PER_PART * (parts.size + guardedProperties.length)
      ) {
        recorder.abort('it has so many layers of the program that checking them would take longer than running them');
      }
      recorder.setGuardedCalls({ trace: tracer.trace, snapshot });
      return installHooks(tracer);
    },
  });
}
