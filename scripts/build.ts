// Builds the targets that the arguments name: `addon` into prebuilds/, `js` and `wasm` into dist/, and `onnxruntime`,
// which copies from those, into packages/onnxruntime/.
// With --ship the addon is stripped, and the wasm modules are built too where that is possible.
import { copyFileSync, existsSync, mkdirSync, readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { buildSync } from 'esbuild';
import { platformName } from '../js/platform';
import { buildOnnxRuntime } from './onnxruntime';
import { root, runProgram, runScript, targetDirectory, tsc } from './run';
import { buildWasm } from './wasm';

const LIBRARY_NAMES: Partial<Record<NodeJS.Platform, string>> = {
  win32: 'tenrec_node.dll',
  darwin: 'libtenrec_node.dylib',
};

const dist = join(root, 'dist');
const { values, positionals } = parseArgs({ allowPositionals: true, options: { ship: { type: 'boolean' } } });

function buildAddon(): void {
  // Stripping only the last crate leaves the others' builds valid.
  const cargoArguments = values.ship ? ['--config', 'profile.release.package.tenrec-node.strip=true'] : [];
  // Building the whole workspace resolves features as `cargo test --workspace` does, so the two share build artifacts.
  runProgram('cargo', ['build', '--workspace', '--release', ...cargoArguments]);
  const directory = join(root, 'prebuilds', platformName());
  // Overwriting a library in place would crash a process that has it loaded.
  rmSync(directory, { recursive: true, force: true });
  mkdirSync(directory, { recursive: true });
  copyFileSync(
    join(targetDirectory, 'release', LIBRARY_NAMES[process.platform] ?? 'libtenrec_node.so'),
    join(directory, 'tenrec.node'),
  );
}

function bundleForBrowsers(): void {
  const common = { absWorkingDir: root, bundle: true, target: 'es2020', logLevel: 'warning' } as const;
  buildSync({
    ...common,
    entryPoints: { browser: 'js/browser/index.mts', 'browser-backend': 'js/browser/backend.mts' },
    outdir: dist,
    outExtension: { '.js': '.mjs' },
    chunkNames: 'browser-[hash]',
    format: 'esm',
    splitting: true,
    packages: 'external',
  });
  const globalTfjs = './js/browser/global-core.ts';
  const alias = { '@tensorflow/tfjs-core': globalTfjs, '@tensorflow/tfjs': globalTfjs };
  buildSync({
    ...common,
    entryPoints: {
      'tenrec-gpu': 'js/gpu/page.ts',
      'tenrec-models': 'js/models/page.ts',
      'tenrec-keras': 'js/keras/page.ts',
    },
    outdir: dist,
    outExtension: { '.js': '.mjs' },
    alias,
    format: 'esm',
    minify: true,
  });
  buildSync({
    ...common,
    entryPoints: ['js/browser/script.ts'],
    outfile: join(dist, 'tenrec.min.js'),
    globalName: 'tenrec',
    alias,
    minify: true,
  });
}

function buildJavaScript(): void {
  const staleFiles = existsSync(dist) ? readdirSync(dist).filter((file) => !file.endsWith('.wasm')) : [];
  for (const file of staleFiles) rmSync(join(dist, file), { recursive: true });
  runProgram(process.execPath, [tsc, '-p', 'tsconfig.build.json']);
  bundleForBrowsers();
}

/** The native backend does not need the wasm modules, so a failure to build them does not fail an install. */
function tryBuildWasm(): void {
  try {
    buildWasm();
  } catch (error) {
    for (const file of readdirSync(dist).filter((name) => name.endsWith('.wasm'))) rmSync(join(dist, file));
    console.warn(`This build has no wasm backend. ${(error as Error).message}`);
  }
}

const TARGETS: Record<string, (() => void) | undefined> = {
  addon: buildAddon,
  js: buildJavaScript,
  wasm: buildWasm,
  onnxruntime: buildOnnxRuntime,
};

runScript(() => {
  for (const target of positionals) {
    const build = TARGETS[target];
    if (build === undefined)
      throw new Error(`Expected a target out of ${Object.keys(TARGETS).join(', ')}, got ${target}.`);
    build();
  }
  if (values.ship) tryBuildWasm();
});
