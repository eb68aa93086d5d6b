// The workers that run the wasm engine's threads.

/** The message that starts a worker. */
export interface ThreadStart {
  module: WebAssembly.Module;
  memory: WebAssembly.Memory;
  /** The address at which its stack ends and its thread-local storage starts. */
  stackTop: number;
  /** The address of the boxed Rust closure that it runs. */
  entryAddress: number;
}

/**
 * The source of a function of a `ThreadStart`. As a string it needs no file, which each bundler would have to be
 * configured for. Such a thread only computes, so it calls no import but the clock.
 */
export const RUN_THREAD = `({ module, memory, stackTop, entryAddress }) => {
  const host = Object.fromEntries(WebAssembly.Module.imports(module).map(({ name }) => [name, () => 0]));
  host.now = () => performance.now();
  const { exports } = new WebAssembly.Instance(module, { env: { memory }, host, gpu: host });
  exports.__stack_pointer.value = stackTop;
  exports.__wasm_init_tls(stackTop);
  exports.run_thread(entryAddress);
}`;
