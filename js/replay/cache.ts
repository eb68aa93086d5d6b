// The cache of recordings, and the policy that decides whether a call is replayed, recorded or run eagerly.
import type { TenrecBackend } from '../engine/backend';

/** How the most recent call of an operation ran. */
export interface ReplayStatus {
  /** `recorded` means that the call ran TF.js's JavaScript, and that the next one like it will be replayed. */
  mode: 'replayed' | 'recorded' | 'eager';
  /** Why the call ran eagerly; null in the other modes. */
  reason: string | null;
}

/** Watches state that a recording depends on. */
export interface Guard {
  /** Returns false once the state has changed in a way that could affect a result. This runs on every call. */
  isCurrent(): boolean;
}

/** The result of examining a model or an optimizer before recording it. */
export interface Inspection extends Guard {
  /** Why it cannot be recorded; null if it can. */
  reason: string | null;
}

/** A recording, or a graph that is compiled for the native executor. */
export interface Replayable {
  /** Returns the memory that only this item holds. */
  getSizeBytes(): number;
  isCurrent(backend: TenrecBackend): boolean;
  dispose(): void;
}

/** The outcome of an attempt to record. `retry` says when a call with the same key is recorded after a failure. */
export type Attempt<Item> = { item: Item } | { reason: string; retry: 'soon' | 'rarely' | 'never' };

export interface CacheOptions {
  inspect?: () => Inspection;
  /** Record a key at its second call, for operations that often occur only once. */
  skipsFirstCall?: boolean;
}

interface Entry<Item extends Replayable = Replayable> {
  cache: WeakRef<ReplayCache<Item>>;
  key: string;
  sizeBytes: number;
}

interface Content<Item> {
  item: Item | null;
  /** Set if the calls with this key always run eagerly. */
  reason: string | null;
  hitCount: number;
}

/** The limit on all entries of all caches together. The least recently used entry is evicted first. */
const MAX_TOTAL_BYTES = 256 * 2 ** 20;
/** The size that is charged for any entry, which limits their number to 4,096. */
const MIN_ENTRY_BYTES = 64 * 2 ** 10;
/** A recording that is dropped after fewer replays than this was wasted: it cost more time than it saved. */
const MIN_USEFUL_HITS = 4;
/** The number of wasted recordings after which each further one doubles the pause in recording. */
const BACKOFF_THRESHOLD = 8;
/** The number of wasted recordings that a failure with `retry: 'rarely'` counts as. */
const RARE_RETRY_WASTE = 4;
/** The longest pause is 2 to this power, in calls. */
const MAX_BACKOFF_EXPONENT = 9;
/** The fraction of a wasted recording that each replay cancels. */
const WASTE_DECAY_PER_HIT = 1 / 32;

const NO_INSPECTION: Inspection = { reason: null, isCurrent: () => true };

function computeEntryBytes(key: string, item: Replayable | null): number {
  return Math.max(MIN_ENTRY_BYTES, key.length + (item?.getSizeBytes() ?? 0));
}

/** The entries of one operation of one owner, such as `predict` of a model. All caches share one size limit. */
export class ReplayCache<Item extends Replayable> {
  /** The entries of all caches, least recently used first. An entry does not keep its cache or its item alive. */
  private static readonly lruEntries = new Set<Entry>();
  private static totalBytes = 0;
  private static lastInsertedEntry: Entry | undefined;

  readonly status: ReplayStatus = { mode: 'eager', reason: null };
  /** Not null while a call is recorded. */
  inspection: Inspection | null = null;
  private readonly entries = new Map<string, [Entry<Item>, Content<Item>]>();
  private callsSinceInspection = 0;
  private wasteCount = 0;
  private backoffCallCount = 0;
  private backoffReason = '';

  constructor(private readonly options: CacheOptions = {}) {}

  /** Returns the item to replay for `key`, or else how the caller must run the call. `record` requires `store`. */
  lookUp(key: string, backend: TenrecBackend): Item | 'record' | 'eager' {
    if (this.inspection?.isCurrent() === false) {
      if (this.callsSinceInspection < MIN_USEFUL_HITS) this.countWaste();
      this.clear();
    }
    this.callsSinceInspection++;
    const [entry, content] = this.entries.get(key) ?? [];
    if (entry !== undefined && content !== undefined) {
      ReplayCache.lruEntries.delete(entry);
      ReplayCache.lruEntries.add(entry);
      if (content.reason !== null) return this.fallBack(content.reason);
      if (content.item?.isCurrent(backend)) {
        content.hitCount++;
        this.wasteCount = Math.max(0, this.wasteCount - WASTE_DECAY_PER_HIT);
        this.setStatus('replayed', null);
        return content.item;
      }
      if (content.item !== null) this.evict(key);
    }
    return this.decideOnMiss(key, entry === undefined);
  }

  private decideOnMiss(key: string, isNewKey: boolean): 'record' | 'eager' {
    if (this.backoffCallCount > 0) {
      this.backoffCallCount--;
      return this.fallBack(this.inspection?.reason ?? this.backoffReason);
    }
    if (this.inspection === null) {
      this.inspection = this.options.inspect?.() ?? NO_INSPECTION;
      this.callsSinceInspection = 0;
    }
    if (this.inspection.reason !== null) return this.fallBack(this.inspection.reason);
    if (!isNewKey || !this.options.skipsFirstCall) return 'record';
    this.insert(key, null, null);
    return this.fallBack('this is the first call with these kernels and shapes');
  }

  /** Stores the outcome of recording the call with `key`. */
  store(key: string, attempt: Attempt<Item>): void {
    if ('item' in attempt) {
      this.insert(key, attempt.item, null);
      this.setStatus('recorded', null);
      return;
    }
    if (attempt.retry === 'never') this.insert(key, null, attempt.reason);
    else this.countWaste(attempt.retry === 'soon' ? 1 : RARE_RETRY_WASTE, attempt.reason);
    this.fallBack(attempt.reason);
  }

  /** Sets the status of a call that runs eagerly because of `reason`. */
  fallBack(reason: string): 'eager' {
    this.setStatus('eager', reason);
    return 'eager';
  }

  /** Disposes all items. The next call inspects and records again. */
  clear(): void {
    for (const key of this.entries.keys()) this.remove(key);
    this.inspection = null;
  }

  private setStatus(mode: ReplayStatus['mode'], reason: string | null): void {
    this.status.mode = mode;
    this.status.reason = reason;
  }

  private countWaste(count = 1, reason = 'recent recordings became outdated before they were reused'): void {
    this.backoffReason = reason;
    this.wasteCount = Math.min(this.wasteCount + count, BACKOFF_THRESHOLD + MAX_BACKOFF_EXPONENT);
    if (this.wasteCount > BACKOFF_THRESHOLD)
      this.backoffCallCount = 2 ** Math.ceil(this.wasteCount - BACKOFF_THRESHOLD);
  }

  private insert(key: string, item: Item | null, reason: string | null): void {
    this.remove(key);
    // When the previous item was stored, its constants were still shared with the pending result of its call.
    const previous = ReplayCache.lastInsertedEntry;
    previous?.cache.deref()?.updateSize(previous.key);
    const sizeBytes = computeEntryBytes(key, item);
    // An item above the limit is stored too, as the only entry.
    for (const oldest of ReplayCache.lruEntries) {
      if (ReplayCache.totalBytes + sizeBytes <= MAX_TOTAL_BYTES) break;
      oldest.cache.deref()?.evict(oldest.key);
      ReplayCache.release(oldest);
    }
    const entry = { cache: new WeakRef(this), key, sizeBytes };
    this.entries.set(key, [entry, { item, reason, hitCount: 0 }]);
    ReplayCache.lruEntries.add(entry);
    ReplayCache.totalBytes += sizeBytes;
    ReplayCache.lastInsertedEntry = entry;
  }

  private updateSize(key: string): void {
    const [entry, content] = this.entries.get(key) ?? [];
    if (entry === undefined || content === undefined) return;
    const sizeBytes = computeEntryBytes(key, content.item);
    ReplayCache.totalBytes += sizeBytes - entry.sizeBytes;
    entry.sizeBytes = sizeBytes;
  }

  private evict(key: string): void {
    const [, { item, hitCount }] = this.entries.get(key)!;
    if (item !== null && hitCount < MIN_USEFUL_HITS) this.countWaste();
    this.remove(key);
  }

  private remove(key: string): void {
    const [entry, content] = this.entries.get(key) ?? [];
    if (entry === undefined) return;
    content?.item?.dispose();
    this.entries.delete(key);
    ReplayCache.release(entry);
  }

  private static release(entry: Entry): void {
    if (ReplayCache.lruEntries.delete(entry)) ReplayCache.totalBytes -= entry.sizeBytes;
  }
}
