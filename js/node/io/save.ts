// Saves a model to a directory atomically.
import { randomUUID } from 'node:crypto';
import { link, mkdir, open, rename, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { types } from 'node:util';
import { io } from '@tensorflow/tfjs';
import { type AssertLockHeld, listFilesWithPrefix, withDirectoryLock } from './directory-lock';
import { sumByteLengths } from './manifest';
import { readWeightChunks } from './weight-chunks';

/** The names of a model's two files in its directory, by default `model.json` and `weights.bin`. */
export interface ModelFileNames {
  model: string;
  weights: string;
}

/** The name prefix of the temporary files of a save in progress. */
const STAGING_PREFIX = 'tenrec-saving-';
const INTERIM_WEIGHTS_FILE = 'interim.bin';

/** The tail of this thread's queue of saves, which complete in call order. */
let lastSave: Promise<unknown> = Promise.resolve();

/**
 * Writes `artifacts` to the files `fileNames` of `directory`. If the save fails or the process is killed, `directory`
 * holds either the previous model or the new one, complete.
 */
export function saveModel(
  directory: string,
  fileNames: ModelFileNames,
  artifacts: io.ModelArtifacts,
): Promise<io.SaveResult> {
  const save = lastSave.then(() => withSaveErrorContext(directory, () => writeModel(directory, fileNames, artifacts)));
  lastSave = save.catch(() => undefined);
  return save;
}

/** Creates `directory` and its ancestors if they do not exist. */
export async function createModelDirectory(directory: string): Promise<void> {
  await withSaveErrorContext(directory, () => mkdir(directory, { recursive: true }));
}

/** Runs `save`, and rethrows its error with `directory` in the message and with the same `code`. */
async function withSaveErrorContext<T>(directory: string, save: () => Promise<T>): Promise<T> {
  try {
    return await save();
  } catch (cause) {
    const { code, message } = cause as NodeJS.ErrnoException;
    const reason = code === 'EEXIST' ? 'expected a directory, but the path exists as a file' : message;
    throw Object.assign(new Error(`Cannot save the model to ${directory}: ${reason}`, { cause }), { code });
  }
}

async function writeModel(
  directory: string,
  fileNames: ModelFileNames,
  artifacts: io.ModelArtifacts,
): Promise<io.SaveResult> {
  const topology = artifacts.modelTopology;
  if (types.isAnyArrayBuffer(topology) || ArrayBuffer.isView(topology)) {
    throw new Error('expected a JSON modelTopology, got a binary one');
  }
  const chunks = await readWeightChunks(artifacts);
  const weightDataBytes = sumByteLengths(chunks);
  await mkdir(directory, { recursive: true });
  await withDirectoryLock(directory, (assertLockHeld) =>
    replaceModelFiles(directory, fileNames, artifacts, chunks, assertLockHeld),
  );
  const info = io.getModelArtifactsInfoForJSON({ ...artifacts, weightData: undefined });
  return { modelArtifactsInfo: { ...info, weightDataBytes } };
}

/** Returns the JSON of `artifacts` with a manifest that refers to the one file `weightsPath`. */
function serializeModel({ weightSpecs, ...fields }: io.ModelArtifacts, weightsPath: string): string {
  const weightsManifest = [{ paths: [weightsPath], weights: weightSpecs ?? [] }];
  return JSON.stringify({ ...fields, weightData: undefined, weightsManifest });
}

/**
 * Replaces the two files with three renames, because one rename cannot replace both. The first commits a `model.json`
 * that refers to the new weights under an interim name. The second replaces `weights.bin`, which is then unreferenced.
 * The third commits a `model.json` that refers to `weights.bin`.
 *
 * A save whose lock expired can resume at any step. If it had passed `assertLockHeld`, its staged files already existed
 * when the next holder removed stale ones, so its remaining renames fail.
 */
async function replaceModelFiles(
  directory: string,
  fileNames: ModelFileNames,
  artifacts: io.ModelArtifacts,
  chunks: Buffer[],
  assertLockHeld: AssertLockHeld,
): Promise<void> {
  const prefix = `${STAGING_PREFIX}${randomUUID()}-`;
  const getStagedPath = (name: string) => join(directory, prefix + name);
  const [interimModel, interimWeights] = ['interim.json', INTERIM_WEIGHTS_FILE].map(getStagedPath);
  const [stagedModel, stagedWeights] = ['model.json', 'weights.bin'].map(getStagedPath);
  const writeWeights = async (): Promise<void> => {
    await writeAndSync(interimWeights, chunks);
    // Some file systems have no hard links.
    await link(interimWeights, stagedWeights).catch(() => writeAndSync(stagedWeights, chunks));
  };

  const staleFiles = await listFilesWithPrefix(directory, STAGING_PREFIX);
  try {
    await assertLockHeld();
    // The current `model.json` may refer to the interim weights of a save that was killed.
    await removeFiles(staleFiles.filter((path) => !path.endsWith(INTERIM_WEIGHTS_FILE)));
    const writes = [
      writeWeights(),
      writeAndSync(interimModel, serializeModel(artifacts, prefix + INTERIM_WEIGHTS_FILE)),
      writeAndSync(stagedModel, serializeModel(artifacts, fileNames.weights)),
    ];
    // No write may be pending when the cleanup below removes the files.
    await Promise.allSettled(writes);
    await Promise.all(writes);
    await assertLockHeld();
    await rename(interimModel, join(directory, fileNames.model));
  } catch (error) {
    await removeFiles(await listFilesWithPrefix(directory, prefix));
    throw error;
  }
  await rename(stagedWeights, join(directory, fileNames.weights));
  await rename(stagedModel, join(directory, fileNames.model));
  await removeFiles([...staleFiles, interimWeights]);
}

/** Creates the file `path` with `data`, and flushes it to the disk. */
async function writeAndSync(path: string, data: string | Uint8Array[]): Promise<void> {
  const file = await open(path, 'wx');
  try {
    await writeFile(file, data);
    await file.sync();
  } finally {
    await file.close();
  }
}

async function removeFiles(paths: string[]): Promise<void> {
  await Promise.all(paths.map((path) => rm(path, { force: true })));
}
