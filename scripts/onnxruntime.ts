// Builds `tenrec-onnxruntime`, with the addon and the wasm module of the main package.
import { cpSync, existsSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { buildSync } from 'esbuild';
import { root } from './run';

const packageDirectory = join(root, 'packages', 'onnxruntime');
const dist = join(packageDirectory, 'dist');

/** The declarations that `api.d.ts` reaches, under the main package's `dist`. */
const DECLARATION_FILES = ['onnxruntime/api', 'onnxruntime/providers', 'gpu/settings', 'wasm/settings'];

/**
 * onnxruntime-common is bundled because its registry of backends is global: a copy that ONNX Runtime's own packages
 * share would run their sessions on Tenrec too.
 */
function bundleEntries(): void {
  const banner = { js: '/*! Includes onnxruntime-common, Copyright (c) Microsoft Corporation, MIT License. */' };
  const bundle = { absWorkingDir: root, bundle: true, target: 'es2020', logLevel: 'warning' } as const;
  const worker = buildSync({ ...bundle, entryPoints: ['js/onnxruntime/proxy-worker.ts'], minify: true, write: false });
  const common = { ...bundle, banner, define: { PROXY_WORKER_SOURCE: JSON.stringify(worker.outputFiles[0].text) } };
  const getPaths = (entry: string, output: string) => ({
    entryPoints: [`js/onnxruntime/${entry}`],
    outfile: join(dist, output),
  });
  buildSync({ ...common, ...getPaths('node.ts', 'node.js'), platform: 'node', target: 'node26' });
  buildSync({ ...common, ...getPaths('browser.mts', 'browser.mjs'), format: 'esm' });
  buildSync({ ...common, ...getPaths('script.ts', 'ort.min.js'), globalName: 'ort', minify: true });
}

/** Builds the package in its directory. It requires the main package's JavaScript, and copies its other builds. */
export function buildOnnxRuntime(): void {
  const copies = [
    ...DECLARATION_FILES.map((name) => [`dist/${name}.d.ts`, `dist/types/${name}.d.ts`]),
    ...['dist/tenrec-models.wasm', 'prebuilds', 'LICENSE'].map((path) => [path, path]),
  ];
  for (const directory of ['dist', 'prebuilds'])
    rmSync(join(packageDirectory, directory), { recursive: true, force: true });
  for (const [source, destination] of copies) {
    if (existsSync(join(root, source)))
      cpSync(join(root, source), join(packageDirectory, destination), { recursive: true });
  }
  bundleEntries();
}
