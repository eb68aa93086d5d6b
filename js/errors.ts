// Errors that cross a realm boundary. A test runner such as Jest runs a program in a `vm` context, whereas the addon
// and Node's modules create their errors in the main context, so `instanceof Error` is false for them in the program.

/** Returns `error`, or a copy with the same message and properties if `error` is an `Error` of another realm. */
export function toLocalError(error: unknown): unknown {
  if (error instanceof Error || Object.prototype.toString.call(error) !== '[object Error]') return error;
  return Object.assign(new Error((error as Error).message, { cause: error }), error);
}

/** Returns the result of `call`. An error that it throws goes through `toLocalError`. */
export function callWithLocalErrors<T>(call: () => T): T {
  try {
    return call();
  } catch (error) {
    throw toLocalError(error);
  }
}

/** Resolves to the result of `call`. An error that it throws or rejects with goes through `toLocalError`. */
export async function awaitWithLocalErrors<T>(call: () => T | Promise<T>): Promise<T> {
  try {
    return await call();
  } catch (error) {
    throw toLocalError(error);
  }
}
