// Tracks whether a GPU has failed. No result can be trusted after a failure, so the backend must be started again.

export class DeviceStatus {
  private cause: string | undefined;
  private readonly listeners: (() => void)[] = [];

  /** Calls `listener` once, as soon as a failure is detected. */
  addFailureListener(listener: () => void): void {
    this.listeners.push(listener);
  }

  /** Records `cause` unless the GPU has already failed, and returns the error for the first cause. */
  recordFailure(cause: string): Error {
    this.cause ??= cause;
    for (const listener of this.listeners.splice(0)) listener();
    return new Error(`the GPU failed: ${this.cause}`);
  }

  throwIfFailed(): void {
    if (this.cause !== undefined) throw this.recordFailure(this.cause);
  }
}
