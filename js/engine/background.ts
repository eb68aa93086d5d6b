// Starts tensors that the program will almost certainly read on the engine's background thread.
import type { Handle } from './calls';
import type { NativeSession } from './session';
import type { DataEntry } from './store';

export class BackgroundQueue {
  /** Keyed by handle, which bounds its size by the session's number of tensors. Some entries have been freed. */
  private readonly entries = new Map<Handle, DataEntry>();
  private isSubmitQueued = false;

  constructor(private readonly session: NativeSession) {}

  /** Queues `entry`, which is submitted at the next microtask at the latest. */
  add(entry: DataEntry): void {
    this.entries.set(entry.handle, entry);
    if (this.isSubmitQueued) return;
    this.isSubmitQueued = true;
    void Promise.resolve().then(() => {
      this.isSubmitQueued = false;
      this.submit();
    });
  }

  clear(): void {
    this.entries.clear();
  }

  /** Starts the queued tensors that are not disposed, as one plan. */
  submit(): void {
    if (this.entries.size === 0) return;
    const handles = Array.from(this.entries.values(), ({ handle }) => handle).filter((handle) => handle >= 0);
    this.clear();
    if (handles.length === 0) return;
    this.session.request.writeList(handles);
    try {
      this.session.evaluateInBackground();
    } catch {
      // A read of an affected tensor plans it again, and throws the same error.
    }
  }
}
