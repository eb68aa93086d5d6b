// Connects a backend to the session of a wasm module. `crates/tenrec-wasm/src/session.rs` has the exports.
import type { Binding } from '../engine/binding';
import type { Host } from './host';

/** Opens the session of the module that `host` has attached, with `threadCount` threads, the caller included. */
export function createWasmBinding(host: Host, threadCount: number, usesGpu = false): Binding {
  const { invoke, open_session, resize_argument_buffer } = host.exports;
  host.checkResult(open_session(threadCount, usesGpu));
  return {
    resizeArgumentBuffer(length) {
      const address = host.checkResult(resize_argument_buffer(length));
      // The view stays valid when the memory grows, because shared memory never moves.
      return new Float64Array(host.memory.buffer, address, length);
    },
    invoke(array) {
      if (array === undefined) host.checkResult(invoke(0));
      else host.callWithArray(() => invoke(array.byteLength), array);
    },
    allocate: (sizeBytes) => new ArrayBuffer(sizeBytes),
  };
}
