// The process of one backend. It handles the requests of `BackendProcess`.
import { loadBackend } from './backends';
import type { Settings } from './case';
import { listCases } from './cases';
import { type Handlers, createHandlers } from './handlers';

const backend = process.argv[2];
const settings = JSON.parse(process.argv[3]) as Settings;
const handlers = createHandlers(
  () => loadBackend(backend, settings),
  (id) => {
    const benchmarkCase = listCases(settings).find((candidate) => candidate.id === id)!;
    return (tf) => benchmarkCase.prepare(tf, settings);
  },
);

export type Reply = { result: unknown } | { error: string };

async function handleRequest(name: keyof Handlers, argument: never): Promise<Reply> {
  try {
    return { result: await handlers[name](argument) };
  } catch (error) {
    return { error: error instanceof Error ? error.message : String(error) };
  }
}

process.on('message', ([name, argument]: [keyof Handlers, never]) => {
  void handleRequest(name, argument).then((reply) => process.send!(reply));
});
