// Keeps idle GPU resources for reuse, within a limit in bytes.

/** The maximum total size (64 MB) and the maximum number of the idle resources of a pool. */
const MAX_IDLE_BYTES = 64 << 20;
const MAX_IDLE_COUNT = 64;
/** The smallest size class of staging buffers. The others are the powers of two above it. */
const MIN_STAGING_BYTES = 4096;

/** Returns the size of the staging buffer for a read of `minBytes`: its size class, unless a pool cannot keep that. */
export function getStagingSize(minBytes: number): number {
  const sizeClass = Math.max(2 ** Math.ceil(Math.log2(minBytes)), MIN_STAGING_BYTES);
  return sizeClass <= MAX_IDLE_BYTES ? sizeClass : minBytes;
}

export class ResourcePool<Resource> {
  sizeBytes = 0;
  /** Least recently released first. */
  private readonly idle: { key: string; resource: Resource; sizeBytes: number }[] = [];

  constructor(private readonly destroy: (resource: Resource) => void) {}

  /** Removes and returns the most recently released resource of the kind `key`, if there is one. */
  takeResource(key: string): Resource | undefined {
    const index = this.idle.findLastIndex((entry) => entry.key === key);
    return index < 0 ? undefined : this.removeEntry(index);
  }

  releaseResource(key: string, resource: Resource, sizeBytes: number): void {
    if (sizeBytes > MAX_IDLE_BYTES) return this.destroy(resource);
    this.idle.push({ key, resource, sizeBytes });
    this.sizeBytes += sizeBytes;
    while (this.sizeBytes > MAX_IDLE_BYTES || this.idle.length > MAX_IDLE_COUNT) this.destroy(this.removeEntry(0));
  }

  private removeEntry(index: number): Resource {
    const [{ resource, sizeBytes }] = this.idle.splice(index, 1);
    this.sizeBytes -= sizeBytes;
    return resource;
  }
}
