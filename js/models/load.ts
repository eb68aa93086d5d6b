// Loads a model file, with its external data, into a session.
import { type FileAccess, getLocation, type ModelSource, readSource } from './files';
import type { CompiledModel, ExternalFile, ModelSession } from './session';

/** The formats that JavaScript loads, by the names of their variants in `tenrec_model::Format`. */
export type ModelFormat = 'Onnx' | 'Tflite';

export interface LoadRequest {
  source: ModelSource;
  format: ModelFormat;
  access: FileAccess;
  /** The external data that is not read from the directory of `source`. */
  externalFiles?: ExternalFile[];
}

/** Resolves to the external data file `name` in the directory of the model at `location`. */
async function readExternalFile(name: string, location: string | undefined, access: FileAccess): Promise<ExternalFile> {
  if (location === undefined) {
    throw new Error(`the model requires the external data file "${name}", which a model in memory must be given`);
  }
  const segments = name.split(/[/\\]/);
  if (segments[0] === '' || segments.includes('..')) {
    throw new Error(`the external data path "${name}" leaves the model's directory`);
  }
  return { name, contents: await access.read(access.resolveSibling(location, segments)) };
}

/** Resolves to the model that `request` describes. It rejects if the file has another format. */
export async function loadModelFile(session: ModelSession, request: LoadRequest): Promise<CompiledModel> {
  const { source, format, access } = request;
  const [location, externalFiles] = [getLocation(source), [...(request.externalFiles ?? [])]];
  const path = location === undefined ? undefined : access.getNativePath?.(location);
  const file = path ?? (await readSource(source, access));
  let result = await session.loadModel(file, externalFiles);
  while (typeof result === 'string') {
    externalFiles.push(await readExternalFile(result, location, access));
    result = await session.loadModel(file, externalFiles);
  }
  if (result.summary.format === format) return result;
  result.dispose();
  throw new Error(`expected a model file of the format ${format}, got ${result.summary.format}`);
}
