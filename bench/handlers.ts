// The request handlers of a backend's process or page.
import type { TimedCall, ResultValues } from './case';
import { sampleValues } from './relative-error';
import type { Tf } from './inputs';

/**
 * Creates the handlers for the backend that `startBackend` starts. `findPrepare` returns the setup function of a case.
 */
export function createHandlers(
  startBackend: () => Promise<Tf>,
  findPrepare: (id: string) => (tf: Tf) => TimedCall | Promise<TimedCall>,
) {
  let tf: Tf;
  let call: TimedCall;

  async function timeCall(): Promise<{ ms: number; values: ResultValues[] }> {
    const start = performance.now();
    tf.engine().startScope();
    const pending = call();
    const values = pending instanceof Promise ? await pending : pending;
    tf.engine().endScope();
    return { ms: performance.now() - start, values };
  }

  return {
    /** Prepares the case `id`, and returns the elapsed milliseconds. */
    async prepare(id: string): Promise<number> {
      tf ??= await startBackend();
      const prepare = findPrepare(id);
      const start = performance.now();
      tf.engine().startScope();
      call = await prepare(tf);
      return performance.now() - start;
    },

    async callOnce(): Promise<{ ms: number; values: Float64Array[] }> {
      const { ms, values } = await timeCall();
      return { ms, values: values.map(sampleValues) };
    },

    /** Repeats the call for about `budgetMs`, and returns the median time in milliseconds. */
    async callFor(budgetMs: number): Promise<number> {
      const times: number[] = [];
      const end = performance.now() + budgetMs;
      do times.push((await timeCall()).ms);
      while (performance.now() < end);
      return times.sort((a, b) => a - b)[times.length >> 1];
    },

    release(): void {
      // A call that threw left its own scope open too.
      while (tf.engine().state.scopeStack.length > 0) tf.engine().endScope();
      tf.disposeVariables();
    },

    getPeakMegabytes: (): number => process.resourceUsage().maxRSS / 1024,
  };
}

export type Handlers = ReturnType<typeof createHandlers>;
export type Result<K extends keyof Handlers> = Awaited<ReturnType<Handlers[K]>>;

/** A backend, in a process or a page of its own. */
export interface Runner {
  readonly backend: string;
  readonly running: boolean;
  /** Calls the handler `name` with `argument`, and rejects after `timeoutMs`. */
  request<K extends keyof Handlers>(
    name: K,
    argument?: Parameters<Handlers[K]>[0],
    timeoutMs?: number,
  ): Promise<Result<K>>;
  stop(): void;
}
