import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { buildSync } from 'esbuild';
import { root } from '../scripts/run';
import { serve, type StaticServer } from '../scripts/serve';
import type { Settings } from './case';

/**
 * Serves a page with TF.js, its backend `baseline` and Tenrec, in which the exports of `file` are the global `bench`.
 */
export function servePage(
  file: string,
  baseline: string,
  { peers, cacheDirectory }: Pick<Settings, 'peers' | 'cacheDirectory'>,
  isCrossOriginIsolated = false,
): Promise<StaticServer> {
  const scripts = [
    '/packages/@tensorflow/tfjs/dist/tf.es2017.js',
    `/packages/@tensorflow/tfjs-backend-${baseline}/dist/tf-backend-${baseline}.es2017.js`,
    '/dist/tenrec.min.js',
    '/page.js',
  ];
  mkdirSync(cacheDirectory, { recursive: true });
  const entryPoints = [join(__dirname, file)];
  buildSync({ entryPoints, bundle: true, globalName: 'bench', outfile: join(cacheDirectory, 'page.js') });
  writeFileSync(join(cacheDirectory, 'index.html'), scripts.map((url) => `<script src="${url}"></script>`).join('\n'));
  const packages = { '/packages/': join(root, 'node_modules'), '/peers/': join(peers, 'node_modules') };
  return serve({ ...packages, '/dist/': join(root, 'dist'), '/': cacheDirectory }, isCrossOriginIsolated);
}
