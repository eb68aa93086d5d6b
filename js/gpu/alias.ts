// The default backend of a copy that is installed as `@tensorflow/tfjs-node-gpu`.
import { basename, dirname } from 'node:path';
import { loadAddon, withAddon } from '../addon';
import { DIST_DIRECTORY } from '../platform';

/** Returns whether the package is installed under that alias, on a machine with a GPU that is not emulated. */
export function isGpuDefault(): boolean {
  if (basename(dirname(DIST_DIRECTORY)) !== 'tfjs-node-gpu') return false;
  return withAddon(
    () => loadAddon().NodeSession.hasHardwareGpu(),
    () => false,
  );
}
