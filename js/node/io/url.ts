import { existsSync } from 'node:fs';
import { fileURLToPath, pathToFileURL } from 'node:url';

export const FILE_SCHEME = 'file://';

/**
 * Converts a `file://` URL to a path. `url` may hold an unescaped path, relative or absolute, as TF.js programs write
 * it, or be percent-encoded, as `pathToFileURL` and `import.meta.url` return it.
 */
export function convertUrlToPath(url: string): string {
  const rawPath = url.slice(FILE_SCHEME.length);
  // A `%` is literal if the path, up to the end of the first component that has one, exists as written.
  const pathToFirstEscape = /^[^%]*%[^/]*/.exec(rawPath)?.[0];
  if (pathToFirstEscape !== undefined && existsSync(pathToFirstEscape)) return rawPath;
  try {
    const path = fileURLToPath(url);
    return pathToFileURL(path).href === url ? path : rawPath;
  } catch {
    return rawPath;
  }
}
