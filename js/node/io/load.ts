import { open, readFile, realpath, stat } from 'node:fs/promises';
import { dirname, isAbsolute, join, relative, resolve, sep } from 'node:path';
import { inspect, TextDecoder } from 'node:util';
import { io } from '@tensorflow/tfjs';
import { checkManifest, computeByteLength, sumByteLengths } from './manifest';

type LoadedWeights = [io.WeightsManifestEntry[], ArrayBuffer];

/** Node takes the length of a read as an int32. */
const MAX_READ_BYTES = 2 ** 30;

export const KERAS_HEADER_BYTES = 4;

/** Returns true if `bytes` start as a zip archive or an HDF5 file does. */
export function isKerasHeader(bytes: Buffer): boolean {
  return ['PK\x03\x04', '\x89HDF'].includes(bytes.toString('latin1', 0, KERAS_HEADER_BYTES));
}

/** Loads a model with its weights. `path` is its JSON file, or a directory in which that is named `fileName`. */
export function loadJsonModel(path: string, fileName: string): Promise<io.ModelArtifacts> {
  return withLoadErrorContext(path, async () => {
    const file = (await stat(path)).isDirectory() ? join(path, fileName) : path;
    const json = (await readJson(file)) as io.ModelJSON | null;
    if (json?.modelTopology == null && json?.weightsManifest == null) {
      throw new Error('the JSON has neither modelTopology nor weightsManifest');
    }
    return io.getModelArtifactsForJSON(json, (manifest) => loadWeights(manifest, file));
  });
}

/** Loads a binary graph and the weights that a separate manifest lists. */
export function loadBinaryModel(graphFile: string, manifestFile: string): Promise<io.ModelArtifacts> {
  return withLoadErrorContext(graphFile, async () => {
    const modelTopology = await readFile(graphFile);
    const [weightSpecs, weightData] = await loadWeights(await readJson(manifestFile), manifestFile);
    return { modelTopology, weightSpecs, weightData };
  });
}

/** Runs `load`, and rethrows its error with the model's `path` in the message and with the same `code`. */
async function withLoadErrorContext<T>(path: string, load: () => Promise<T>): Promise<T> {
  try {
    return await load();
  } catch (cause) {
    const { code, path: missingPath, message } = cause as NodeJS.ErrnoException;
    const reason = code === 'ENOENT' ? `${inspect(missingPath)} does not exist` : message;
    throw Object.assign(new Error(`Cannot load the model ${path}: ${reason}`, { cause }), { code });
  }
}

async function readJson(file: string): Promise<unknown> {
  const bytes = await readFile(file);
  if (isKerasHeader(bytes)) {
    throw new Error('expected JSON, got a zip or HDF5 file. For a Keras model, pass its URL to tf.loadLayersModel');
  }
  const text = new TextDecoder().decode(bytes);
  try {
    return JSON.parse(text);
  } catch (cause) {
    throw new Error(`the file is not valid JSON: ${inspect((cause as Error).message)}`, { cause });
  }
}

async function loadWeights(manifest: unknown, manifestFile: string): Promise<LoadedWeights> {
  checkManifest(manifest);
  const files: [path: string, size: number][] = [];
  for (const path of manifest.flatMap((group) => group.paths)) {
    const file = await resolveShardPath(path, manifestFile);
    files.push([file, (await stat(file)).size]);
  }
  // Each shard is read to its offset in one buffer, which avoids a second copy of the weights.
  const data = new ArrayBuffer(files.reduce((sum, [, size]) => sum + size, 0));
  let end = 0;
  for (const { paths, weights } of manifest) {
    const shards: Buffer[] = [];
    for (const [file, size] of files.splice(0, paths.length)) {
      shards.push(await readFileInto(file, Buffer.from(data, end, size)));
      end += size;
    }
    const [actualBytes, expectedBytes] = [sumByteLengths(shards), computeByteLength(weights, shards)];
    if (actualBytes !== expectedBytes) {
      const problem =
        actualBytes < expectedBytes ? 'are truncated or belong to another model' : 'belong to another model';
      throw new Error(
        `the weights in ${inspect(paths)} ${problem}: expected ${expectedBytes} bytes, got ${actualBytes}`,
      );
    }
  }
  return [manifest.flatMap((group) => group.weights), data];
}

/**
 * Resolves `path`, an entry of `manifestFile`. Throws if `..` or a symbolic link leads outside the model's directory.
 */
async function resolveShardPath(path: string, manifestFile: string): Promise<string> {
  const directory = dirname(manifestFile);
  if (isInsideDirectory(directory, resolve(directory, path))) {
    const file = await realpath(resolve(directory, path));
    // A content-addressed cache makes every file of a model, including the manifest, a link into one directory.
    const allowedDirectories = [await realpath(directory), dirname(await realpath(manifestFile))];
    if (allowedDirectories.some((allowed) => isInsideDirectory(allowed, file))) return file;
  }
  throw new Error(`the weights path ${inspect(path)} resolves outside the model's directory`);
}

function isInsideDirectory(directory: string, path: string): boolean {
  const relativePath = relative(directory, path);
  return relativePath.split(sep)[0] !== '..' && !isAbsolute(relativePath);
}

/** Fills `target` from the start of `file`, and returns `target`. */
async function readFileInto(file: string, target: Buffer): Promise<Buffer> {
  const handle = await open(file);
  try {
    for (let offset = 0; offset < target.length;) {
      const { bytesRead } = await handle.read(target, offset, Math.min(target.length - offset, MAX_READ_BYTES));
      if (bytesRead === 0) throw new Error(`${inspect(file)} was truncated while it was read`);
      offset += bytesRead;
    }
    return target;
  } finally {
    await handle.close();
  }
}
