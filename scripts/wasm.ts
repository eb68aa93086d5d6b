// Builds the wasm modules into dist/.
import { spawnSync } from 'node:child_process';
import { copyFileSync, existsSync, mkdirSync, readdirSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { INITIAL_MEMORY_BYTES, MAX_MEMORY_BYTES, STACK_BYTES, type ModuleName } from '../js/wasm/layout';
import { root, runProgram, targetDirectory } from './run';

const TARGET = 'wasm32-unknown-unknown';

/** The threaded build also runs on a single thread, so there is no build without atomics. */
const TARGET_FEATURES = '+simd128,+atomics,+bulk-memory';
const LINKER_ARGUMENTS = [
  '--compress-relocations',
  '--import-memory',
  '--shared-memory',
  `--initial-memory=${INITIAL_MEMORY_BYTES}`,
  `--max-memory=${MAX_MEMORY_BYTES}`,
  `-zstack-size=${STACK_BYTES}`,
  ...['__stack_pointer', '__wasm_init_tls', '__tls_size'].map((name) => `--export=${name}`),
];
const RUST_FLAGS = [
  `-Ctarget-feature=${TARGET_FEATURES}`,
  '-Cpanic=unwind',
  '-Zlocation-detail=none',
  ...LINKER_ARGUMENTS.map((arg) => `-Clink-arg=${arg}`),
];

/** Only these crates use relaxed SIMD, so the others are compiled once for all modules. */
const RELAXED_SIMD_ARGUMENTS = [
  'fearless_simd',
  ...readdirSync(join(root, 'crates')).filter((name) => name.startsWith('tenrec-cpu')),
].map((crate) => `--config=profile.wasm.package.${crate}.rustflags=["-Ctarget-feature=+relaxed-simd"]`);

const COMMON_CARGO_ARGUMENTS = [
  '--package=tenrec-wasm',
  `--target=${TARGET}`,
  `--target-dir=${join(targetDirectory, 'wasm')}`,
  '--profile=wasm',
  '-Zbuild-std=std,panic_unwind',
  '-Zbuild-std-features=panic-unwind,optimize_for_size',
];

const MODULES: Record<ModuleName, string[]> = {
  simd128: ['--features=engine'],
  'relaxed-simd': ['--features=engine', '-Zprofile-rustflags', ...RELAXED_SIMD_ARGUMENTS],
  webgpu: ['--features=gpu'],
  webgl: ['--features=webgl'],
  models: ['--features=models'],
  image: ['--features=image'],
};

/** Threads and unwinding need a standard library that is built with them, which is an unstable Cargo feature. */
const environment: NodeJS.ProcessEnv = {
  // `.ci/setup` puts a toolchain here if the default toolchain lacks `rust-src`.
  PATH: [join(root, 'target', 'tools', 'rust', 'bin'), process.env.PATH].join(delimiter),
  RUSTC_BOOTSTRAP: '1',
  CARGO_INCREMENTAL: '0',
  CARGO_ENCODED_RUSTFLAGS: RUST_FLAGS.join('\x1f'),
};

function hasWasmToolchain(): boolean {
  const { stdout } = spawnSync('rustc', ['--print=sysroot'], { env: { ...process.env, ...environment } });
  return existsSync(join(String(stdout).trim(), 'lib', 'rustlib', 'src', 'rust', 'library'));
}

export function buildWasm(): void {
  if (!hasWasmToolchain())
    throw new Error("The wasm modules need the source of Rust's library: run `rustup component add rust-src`.");
  mkdirSync(join(root, 'dist'), { recursive: true });
  for (const [name, args] of Object.entries(MODULES)) {
    runProgram('cargo', ['build', ...COMMON_CARGO_ARGUMENTS, ...args], environment);
    const artifact = join(targetDirectory, 'wasm', TARGET, 'wasm', 'tenrec_wasm.wasm');
    copyFileSync(artifact, join(root, 'dist', `tenrec-${name}.wasm`));
  }
}
