// Reads the files of a model from a URL or from memory, in Node and in pages.

/** The location or the contents of a file. In Node, a location may also be a path. */
export type ModelSource = string | URL | ArrayBufferLike | ArrayBufferView | Blob;

/** The options of TF.js's loaders that apply to a download. */
export interface FetchOptions {
  requestInit?: RequestInit;
  fetchFunc?: typeof fetch;
}

/** How a platform reads the file at a location. */
export interface FileAccess {
  read(location: string, options?: FetchOptions): Promise<Uint8Array>;
  /** Returns the location of the relative path `segments` in the directory of the file `location`. */
  resolveSibling(location: string, segments: string[]): string;
  /** Returns the path of `location` if the native session can open it. */
  getNativePath?(location: string): string | undefined;
}

/** Returns the class name of `value`. Unlike `instanceof`, it also identifies the objects of other realms. */
const getClassName = (value: unknown): string => Object.prototype.toString.call(value).slice('[object '.length, -1);

/** Returns `source` as a string if it is a location, and otherwise undefined. */
export function getLocation(source: ModelSource): string | undefined {
  return typeof source === 'string' ? source : getClassName(source) === 'URL' ? (source as URL).href : undefined;
}

export async function fetchBytes(url: string, options?: FetchOptions): Promise<Uint8Array> {
  try {
    const response = await (options?.fetchFunc ?? fetch)(url, options?.requestInit);
    if (!response.ok) throw new Error(`HTTP status ${response.status}`);
    return new Uint8Array(await response.arrayBuffer());
  } catch (cause) {
    throw new Error(`Tenrec cannot load ${url}: ${(cause as Error).message}`, { cause });
  }
}

export function resolveSiblingUrl(url: string, segments: string[]): string {
  return url.replace(/[?#].*/, '').replace(/[^/]*$/, '') + segments.map(encodeURIComponent).join('/');
}

export const PAGE_FILE_ACCESS: FileAccess = { read: fetchBytes, resolveSibling: resolveSiblingUrl };

async function readBytes(source: unknown): Promise<Uint8Array> {
  if (ArrayBuffer.isView(source)) return new Uint8Array(source.buffer, source.byteOffset, source.byteLength);
  const className = getClassName(source);
  if (className.endsWith('ArrayBuffer')) return new Uint8Array(source as ArrayBuffer);
  if (className === 'Blob' || className === 'File') return new Uint8Array(await (source as Blob).arrayBuffer());
  throw new TypeError(`expected a URL, an ArrayBuffer, a typed array or a Blob for a model file, got ${className}`);
}

/** Resolves to the contents of `source`. */
export function readSource(source: ModelSource, access: FileAccess, options?: FetchOptions): Promise<Uint8Array> {
  const location = getLocation(source);
  return location === undefined ? readBytes(source) : access.read(location, options);
}
