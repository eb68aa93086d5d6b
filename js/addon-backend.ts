// Creates a TF.js backend, with its model executor, on a session of the addon.
import { findBackend } from '@tensorflow/tfjs-core';
import { type AddonSession, createAddonBinding, getCpuSession } from './addon';
import { TenrecBackend } from './engine/backend';
import type { Executor } from './engine/executor';
import { isTenrec } from './engine/register';
import type { NativeSession } from './engine/session';
import { CompiledModel, ModelSession } from './models/session';

function createExecutor(addonSession: AddonSession, native: NativeSession): Executor {
  const models = new ModelSession(native);
  return {
    addonSession,
    models,
    compileGraph: (...args) => new CompiledModel(models, addonSession.compileGraph(...args)),
    decodeWeights: (specs, data) => addonSession.decodeWeights(specs, data),
    listMetaGraphs: (path) => addonSession.listMetaGraphs(path),
    async openSavedModel(path, tags) {
      const graph = await addonSession.openSavedModel(path, tags);
      return {
        compile: (signature) => new CompiledModel(models, graph.compile(signature)),
        dispose: () => graph.dispose(),
      };
    },
  };
}

export function createAddonBackend(session: AddonSession): TenrecBackend {
  return new TenrecBackend(createAddonBinding(session), (native) => createExecutor(session, native));
}

let unregisteredBackend: TenrecBackend | undefined;

/** Returns the addon's CPU backend: `tenrec`, which belongs to the first copy of this package loaded, or else a new one. */
export function getAddonBackend(): TenrecBackend {
  const backend = findBackend('tenrec');
  if (backend !== null && isTenrec(backend) && backend.executor !== null) return backend;
  return (unregisteredBackend ??= createAddonBackend(getCpuSession()));
}
