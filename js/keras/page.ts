// The entry point of the bundle that loads Keras models in a page, which fetches it on demand.
import { PAGE_FILE_ACCESS, readSource } from '../models/files';
import type { Host } from '../wasm/host';
import type { KerasSupport } from './route';
import { createKerasSupport, type KerasPlatform } from './support';
import { translateOnWasm } from './translation';

/** What this bundle shares with the entry point that fetches it. */
export interface PageServices extends Pick<KerasPlatform, 'loadWithTfjs' | 'captureBuiltInClass'> {
  /** Resolves to a new instance of the wasm module `models`, whose memory is freed with it. */
  instantiateTranslator(): Promise<Host>;
}

export function createPageSupport(services: PageServices): KerasSupport {
  return createKerasSupport({
    ...services,
    translate: async (bytes) => translateOnWasm(await services.instantiateTranslator(), bytes),
    encodeUtf8: (text) => new TextEncoder().encode(text),
    readFile: (source, options) => readSource(source, PAGE_FILE_ACCESS, options),
  });
}
