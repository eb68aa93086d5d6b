import { type ChildProcess, fork } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { buildSync } from 'esbuild';
import { getEnvironment } from './backends';
import type { Settings } from './case';
import type { Handlers, Result, Runner } from './handlers';
import type { Reply } from './worker';

const getWorkerFile = ({ cacheDirectory }: Settings) => join(cacheDirectory, 'worker.js');

/** Compiles the worker ahead of time, so that no TypeScript loader adds to its time and memory. */
export function compileWorker(settings: Settings): void {
  buildSync({
    entryPoints: [join(__dirname, 'worker.ts')],
    bundle: true,
    platform: 'node',
    outfile: getWorkerFile(settings),
  });
}

/** A backend in a process of its own, started on demand and again after a crash. */
export class BackendProcess implements Runner {
  private child?: ChildProcess;

  constructor(
    readonly backend: string,
    private readonly settings: Settings,
  ) {}

  get running(): boolean {
    return this.child !== undefined;
  }

  /** Runs one of the worker's handlers. The process is killed if that takes more than `timeoutMs`. */
  async request<K extends keyof Handlers>(name: K, argument?: Parameters<Handlers[K]>[0], timeoutMs = 120_000) {
    const child = (this.child ??= this.start());
    const listeners = new AbortController();
    const stopWithError = async (event: Promise<string>): Promise<Reply> => {
      const error = await event;
      this.stop();
      return { error };
    };
    child.send([name, argument]);
    const reply = await Promise.race([
      once(child, 'message', listeners).then(([message]) => message as Reply),
      stopWithError(once(child, 'exit', listeners).then(([code, signal]) => `crashed (${signal ?? code})`)),
      stopWithError(setTimeout(timeoutMs, `timed out after ${timeoutMs} ms`, listeners)),
    ]).finally(() => listeners.abort());
    if ('error' in reply) throw new Error(reply.error);
    return reply.result as Result<K>;
  }

  stop(): void {
    this.child?.kill('SIGKILL');
    this.child = undefined;
  }

  private start(): ChildProcess {
    // Peers and libraries print banners and warnings that would break up the tables.
    const stderr = this.backend === 'tenrec' ? 'inherit' : 'ignore';
    return fork(getWorkerFile(this.settings), [this.backend, JSON.stringify(this.settings)], {
      env: getEnvironment(this.backend, this.settings),
      execArgv: [],
      serialization: 'advanced',
      stdio: ['ignore', 'ignore', stderr, 'ipc'],
    });
  }
}
