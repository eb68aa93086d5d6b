import { existsSync, readFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import type { io } from '@tensorflow/tfjs';
import type { BenchmarkCase, Settings } from '../case';
import type { Tf } from '../inputs';
import { prepareModelCall, type ModelEntry } from '../model';

export function readModelEntries(settings: Pick<Settings, 'models'>): ModelEntry[] {
  return JSON.parse(readFileSync(settings.models, 'utf8')) as ModelEntry[];
}

/** Returns one case for each model in the file `settings.models`. */
export function listModelCases(settings: Settings): BenchmarkCase[] {
  return readModelEntries(settings).map((entry) => ({
    id: `models/${entry.name}`,
    prepare: (tf) => prepareModelCall(tf, entry, findModelSource(tf, entry.path, settings)),
  }));
}

/** Returns a handler that loads the model at `path`, which is relative to a `node_modules` directory. */
export function findModelSource(tf: Tf, path: string, { peers, root }: Settings): io.IOHandler {
  const file = [peers, root].map((directory) => resolve(directory, 'node_modules', path)).find(existsSync);
  if (!file) throw new Error('not installed; pass --peers with a directory that has it');
  return tf.io.getLoadHandlers(`file://${file}`)[0] ?? readModelFromDisk(tf, file);
}

/** Reads a model for the backends that have no `file://`. */
function readModelFromDisk(tf: Tf, file: string): io.IOHandler {
  const json = JSON.parse(readFileSync(file, 'utf8')) as io.ModelJSON;
  const shards = json.weightsManifest
    .flatMap((group) => group.paths)
    .map((path) => readFileSync(join(dirname(file), path)));
  const data = new Uint8Array(Buffer.concat(shards)).buffer;
  return tf.io.fromMemory(tf.io.getModelArtifactsForJSONSync(json, tf.io.getWeightSpecs(json.weightsManifest), data));
}
