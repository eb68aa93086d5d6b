// The local web server of the web demo, and of the tests and benchmarks in a browser.
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import sirv from 'sirv';

/** The headers for cross-origin isolation, which `SharedArrayBuffer` requires. */
const ISOLATION_HEADERS = {
  'Cross-Origin-Opener-Policy': 'same-origin',
  'Cross-Origin-Embedder-Policy': 'require-corp',
};

export interface StaticServer {
  url: string;
  close(): void;
}

/** Serves `directories`, keyed by URL prefix such as `/models/`, on loopback. The first matching prefix is used. */
export async function serve(
  directories: Record<string, string>,
  isCrossOriginIsolated: boolean,
): Promise<StaticServer> {
  const mounts = Object.entries(directories).map(([prefix, directory]) => ({
    prefix,
    handle: sirv(directory, { dev: true }),
  }));
  const server = createServer((request, response) => {
    const mount = mounts.find(({ prefix }) => request.url!.startsWith(prefix));
    if (mount === undefined) return void response.writeHead(404).end();
    if (isCrossOriginIsolated)
      for (const [name, value] of Object.entries(ISOLATION_HEADERS)) response.setHeader(name, value);
    request.url = request.url!.slice(mount.prefix.length - 1);
    mount.handle(request, response);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/`,
    close: () => server.close().closeAllConnections(),
  };
}
