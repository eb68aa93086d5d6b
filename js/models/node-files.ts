// Reads the files of a model in Node.
import { readFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { convertUrlToPath, FILE_SCHEME } from '../node/io/url';
import { fetchBytes, type FileAccess, resolveSiblingUrl } from './files';

/** Returns the path of `location`, or undefined if it is a URL to fetch. */
function getPath(location: string): string | undefined {
  if (location.startsWith(FILE_SCHEME)) return convertUrlToPath(location);
  return /^(https?|data|blob):/i.test(location) ? undefined : location;
}

/** For a session of a wasm module, which cannot open a file. */
export const WASM_FILE_ACCESS: FileAccess = {
  read(location, options) {
    const path = getPath(location);
    return path === undefined ? fetchBytes(location, options) : readFile(path);
  },
  resolveSibling(location, segments) {
    const path = getPath(location);
    return path === undefined ? resolveSiblingUrl(location, segments) : join(dirname(path), ...segments);
  },
};

/** For a session of the addon, which streams a file into its tensors. */
export const ADDON_FILE_ACCESS: FileAccess = { ...WASM_FILE_ACCESS, getNativePath: getPath };
