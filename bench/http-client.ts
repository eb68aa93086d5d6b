// An HTTP client for the example service.
import { once } from 'node:events';
import { type IncomingMessage, request } from 'node:http';
import { text } from 'node:stream/consumers';

export interface HttpResponse {
  status: number;
  body: string;
}

async function postFile(port: number, file: Uint8Array): Promise<HttpResponse> {
  const outgoing = request({ host: '127.0.0.1', port, method: 'POST', agent: false }).end(file);
  const [response] = (await once(outgoing, 'response')) as [IncomingMessage];
  return { status: response.statusCode!, body: await text(response) };
}

/** Posts each of `files` to `port` on loopback, with `concurrency` requests in flight. */
export async function postAll(port: number, files: Uint8Array[], concurrency: number): Promise<HttpResponse[]> {
  const [responses, queue] = [[] as HttpResponse[], files.entries()];
  const drainQueue = async () => {
    for (const [index, file] of queue) responses[index] = await postFile(port, file);
  };
  await Promise.all(Array.from({ length: concurrency }, drainQueue));
  return responses;
}
