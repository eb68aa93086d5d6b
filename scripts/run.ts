import { spawnSync } from 'node:child_process';
import { join, resolve } from 'node:path';

/** The repository's root directory. */
export const root = join(__dirname, '..');

/** Cargo's target directory. */
export const targetDirectory = resolve(root, process.env.CARGO_TARGET_DIR ?? 'target');

/** TypeScript 7's compiler. The package named `typescript` is version 6, whose API ESLint needs. */
export const tsc = join(root, 'node_modules', '@typescript', 'native', 'bin', 'tsc');

/** Resolves a command-line `path` against the directory in which npm was invoked; npm runs scripts in `root`. */
export const resolveFromCaller = (path: string): string => resolve(process.env.INIT_CWD ?? '.', path);

/** Runs `program` in `root` with the additional environment variables `env`, and throws if it fails. */
export function runProgram(program: string, args: string[], env: NodeJS.ProcessEnv = {}): void {
  const { error, status } = spawnSync(program, args, { cwd: root, stdio: 'inherit', env: { ...process.env, ...env } });
  if (error) throw new Error(`Cannot run ${program}; is it installed and on PATH? (${error.message})`);
  if (status !== 0) throw new Error(`${program} exited with status ${status}.`);
}

/** Runs `body`. If it throws, prints the message without a stack trace and sets the exit code to 1. */
export function runScript(body: () => void): void {
  try {
    body();
  } catch (error) {
    console.error((error as Error).message);
    process.exitCode = 1;
  }
}
