// Maps TF.js's data ids to tensor handles, and frees a handle when its data id is disposed or garbage-collected.
import type { DataId, DataType } from '@tensorflow/tfjs-core';
import type { Handle } from './calls';
import type { NativeSession } from './session';

/** The state of one data id. */
export interface DataEntry {
  store: DataStore;
  /** -1 after it is freed. */
  handle: Handle;
  dtype: DataType;
  elementCount: number;
  refCount: number;
  /** Its share of the store's external memory; 0 until it has survived a microtask. */
  externalBytes: number;
}

/** An entry is a property of its data id, which is much faster than a `WeakMap`. */
const ENTRY = Symbol('tenrec');
type WithEntry = { [ENTRY]?: DataEntry | undefined };

/** The size of an element. That of a string is an estimate. */
const ELEMENT_BYTES: Record<DataType, number> = { float32: 4, int32: 4, bool: 1, complex64: 8, string: 32 };
/** A tensor of at least this many elements is freed at once, so that its memory is available to JavaScript. */
const MIN_IMMEDIATE_FREE_ELEMENTS = 1 << 16;
/** Smaller changes of external memory accumulate, because reporting one takes a native call. */
const MIN_REPORTED_BYTES = 1 << 20;

export class DataStore {
  /** The number of live data ids. */
  count = 0;

  /**
   * The data ids that were created since the last microtask, indexed by handle. Most are disposed before the next
   * microtask, and only the others are registered with `finalizer`, which is slow.
   */
  private readonly newDataIds: (DataId | undefined)[] = [];
  /** The range of handles that `newDataIds` uses. */
  private newHandlesStart = Infinity;
  private newHandlesEnd = 0;
  private unreportedBytes = 0;
  private isCleanupQueued = false;
  private readonly finalizer = new FinalizationRegistry<DataEntry>((entry) => {
    if (entry.handle >= 0) this.freeEntry(entry);
  });

  constructor(private readonly session: NativeSession) {}

  find(dataId: DataId): DataEntry | undefined {
    const entry = (dataId as WithEntry)[ENTRY];
    return entry?.store === this ? entry : undefined;
  }

  /** Makes `dataId` the owner of `handle`, and returns it. */
  add(dataId: DataId, handle: Handle, dtype: DataType, elementCount: number, refCount = 1): DataId {
    (dataId as WithEntry)[ENTRY] = { store: this, handle, dtype, elementCount, refCount, externalBytes: 0 };
    this.count++;
    this.newDataIds[handle] = dataId;
    this.newHandlesStart = Math.min(this.newHandlesStart, handle);
    this.newHandlesEnd = Math.max(this.newHandlesEnd, handle + 1);
    this.queueCleanup();
    return dataId;
  }

  remove(dataId: DataId, entry: DataEntry): void {
    (dataId as WithEntry)[ENTRY] = undefined;
    this.newDataIds[entry.handle] = undefined;
    this.freeEntry(entry);
  }

  private freeEntry(entry: DataEntry): void {
    this.session.deferFree(entry.handle);
    if (entry.elementCount >= MIN_IMMEDIATE_FREE_ELEMENTS) this.session.flushReleaseQueue();
    if (entry.externalBytes > 0) this.addExternalBytes(-entry.externalBytes);
    entry.handle = -1;
    this.count--;
    this.queueCleanup();
  }

  private addExternalBytes(deltaBytes: number): void {
    this.unreportedBytes += deltaBytes;
    if (Math.abs(this.unreportedBytes) < MIN_REPORTED_BYTES) return;
    this.session.binding.adjustExternalMemory?.(this.unreportedBytes);
    this.unreportedBytes = 0;
  }

  private queueCleanup(): void {
    if (this.isCleanupQueued) return;
    this.isCleanupQueued = true;
    // Unlike `queueMicrotask`, a promise is not replaced by a test runner's fake timers.
    void Promise.resolve().then(this.runCleanup);
  }

  private readonly runCleanup = (): void => {
    this.isCleanupQueued = false;
    this.registerNewDataIds();
    this.session.releaseDisposedMemory();
  };

  private registerNewDataIds(): void {
    for (let handle = this.newHandlesStart; handle < this.newHandlesEnd; handle++) {
      const dataId = this.newDataIds[handle];
      const entry = dataId && this.find(dataId);
      if (dataId === undefined || entry === undefined) continue;
      this.newDataIds[handle] = undefined;
      entry.externalBytes = entry.elementCount * ELEMENT_BYTES[entry.dtype];
      this.addExternalBytes(entry.externalBytes);
      this.finalizer.register(dataId, entry);
    }
    this.newHandlesStart = Infinity;
    this.newHandlesEnd = 0;
  }
}
