import { familySync, MUSL } from 'detect-libc';

/** The directory of the built JavaScript and the wasm modules. */
export const DIST_DIRECTORY = __dirname;

/** The directory under `prebuilds/` that holds this machine's addon, such as `linux-x64-musl`. */
export function platformName(): string {
  return `${process.platform}-${process.arch}${familySync() === MUSL ? '-musl' : ''}`;
}
