// The IO handler for models on disk, and the router for `file://` URLs.
import { resolve } from 'node:path';
import { io } from '@tensorflow/tfjs';
import { checkArgument } from '../arguments';
import { loadBinaryModel, loadJsonModel } from './load';
import { createModelDirectory, saveModel } from './save';
import { convertUrlToPath, FILE_SCHEME } from './url';

/** Loads and saves a model on disk. The protected members are those that tfjs-node offers to a subclass. */
export class NodeFileSystem implements io.IOHandler {
  static readonly URL_SCHEME = FILE_SCHEME;

  readonly MODEL_JSON_FILENAME: string = 'model.json';
  readonly WEIGHTS_BINARY_FILENAME: string = 'weights.bin';

  /** The absolute form of the constructor's argument. */
  protected readonly path: string | string[];

  /** `path` is as for `fileSystem`. */
  constructor(path: string | string[]) {
    const isPair = Array.isArray(path) && path.length === 2 && path.every((item) => typeof item === 'string');
    checkArgument(typeof path === 'string' || isPair, 'fileSystem: path', 'a path or an array of two paths', path);
    this.path = typeof path === 'string' ? resolve(path) : path.map((item) => resolve(item));
  }

  load(): Promise<io.ModelArtifacts> {
    return Array.isArray(this.path) ? this.loadBinaryModel() : this.loadJSONModel();
  }

  async save(artifacts: io.ModelArtifacts): Promise<io.SaveResult> {
    const fileNames = { model: this.MODEL_JSON_FILENAME, weights: this.WEIGHTS_BINARY_FILENAME };
    return saveModel(this.getSaveDirectory(), fileNames, artifacts);
  }

  protected loadBinaryModel(): Promise<io.ModelArtifacts> {
    return loadBinaryModel(this.path[0], this.path[1]);
  }

  protected loadJSONModel(): Promise<io.ModelArtifacts> {
    return loadJsonModel(this.path as string, this.MODEL_JSON_FILENAME);
  }

  /** Creates the directory `path` if it does not exist. */
  protected async createOrVerifyDirectory(): Promise<void> {
    await createModelDirectory(this.getSaveDirectory());
  }

  private getSaveDirectory(): string {
    checkArgument(typeof this.path === 'string', 'fileSystem.save: path', 'one directory', this.path);
    return this.path;
  }
}

/**
 * Returns an IO handler for a model on disk.
 *
 * @param path For `save`, a directory, which is created if it does not exist. For `load`, a `model.json` file or its
 *   directory, or the paths of a binary graph and of its weights manifest.
 */
export function fileSystem(path: string | string[]): NodeFileSystem {
  return new NodeFileSystem(path);
}

/** Returns the handler for a `file://` URL or a pair of them, and null for any other `url`. */
export function nodeFileSystemRouter(url: string | string[]): NodeFileSystem {
  // TF.js's router type omits null, which a router returns for a URL that it does not handle.
  if (![url].flat().every((item) => item.startsWith(FILE_SCHEME))) return null!;
  return fileSystem(Array.isArray(url) ? url.map(convertUrlToPath) : convertUrlToPath(url));
}

/** Registers the router for `file://` URLs, unless one exists: TF.js rejects a URL that has two handlers. */
export function registerFileScheme(): void {
  if (io.getLoadHandlers(FILE_SCHEME).length === 0) io.registerLoadRouter(nodeFileSystemRouter);
  if (io.getSaveHandlers(FILE_SCHEME).length === 0) io.registerSaveRouter(nodeFileSystemRouter);
}
