// Builds and serves the demo page: npm run demo:web
import { copyFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { buildSync } from 'esbuild';
import { root } from '../../scripts/run';
import { serve, type StaticServer } from '../../scripts/serve';
import { DETECTOR_FILE, SAMPLE_PHOTO } from '../demo/files';

export function serveDemo(): Promise<StaticServer> {
  const outdir = join(root, 'node_modules', '.cache', 'tenrec-demo');
  const entryPoints = ['page.ts', 'worker.ts', 'index.html'].map((file) => join(__dirname, file));
  buildSync({ entryPoints, outdir, bundle: true, format: 'esm', loader: { '.html': 'copy' }, logLevel: 'error' });
  copyFileSync(SAMPLE_PHOTO, join(outdir, 'sample.jpg'));
  const tfjsWasm = dirname(require.resolve('@tensorflow/tfjs-backend-wasm'));
  return serve(
    { '/model/': dirname(DETECTOR_FILE), '/tenrec/': join(root, 'dist'), '/tfjs-wasm/': tfjsWasm, '/': outdir },
    true,
  );
}

if (require.main === module) void serveDemo().then(({ url }) => console.log(`\nOpen ${url} (Ctrl+C stops the server)`));
