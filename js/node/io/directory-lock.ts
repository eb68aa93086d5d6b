// A lock that gives one process or worker thread at a time exclusive use of a directory.
import { randomUUID } from 'node:crypto';
import { appendFile, readdir, rm, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { clearInterval, setInterval } from 'node:timers';
import { setTimeout } from 'node:timers/promises';

const LOCK_FILE_PREFIX = 'tenrec-claim-';
/** The interval at which the holder updates the modification time of its lock file. */
const HEARTBEAT_INTERVAL_MS = 1000;
/** The age at which a lock file is stale. A lower value recovers sooner from a crash, but tolerates shorter stalls. */
const LOCK_TIMEOUT_MS = 15_000;
/** The upper bound of the random backoff between attempts. */
const MAX_BACKOFF_MS = 50;

/** Rejects if the lock has expired and another process has acquired it. */
export type AssertLockHeld = () => Promise<void>;

/** Returns the paths of the entries of `directory` whose names start with `prefix`. */
export async function listFilesWithPrefix(directory: string, prefix: string): Promise<string[]> {
  return (await readdir(directory)).filter((name) => name.startsWith(prefix)).map((name) => join(directory, name));
}

/**
 * Removes stale lock files from `directory`, and returns whether `lockFile` is the only one left. Ages are measured
 * with the file system's clock, which all machines that mount it share.
 */
async function tryAcquireLock(directory: string, lockFile: string): Promise<boolean> {
  const nowMs = (await stat(lockFile)).mtimeMs;
  const lockFiles = await listFilesWithPrefix(directory, LOCK_FILE_PREFIX);
  for (const otherFile of lockFiles.filter((path) => path !== lockFile)) {
    const stats = await stat(otherFile).catch(() => null);
    if (stats !== null && nowMs - stats.mtimeMs < LOCK_TIMEOUT_MS) return false;
    await rm(otherFile, { force: true });
  }
  return true;
}

async function assertLockFileExists(lockFile: string): Promise<void> {
  if ((await stat(lockFile).catch(() => null)) !== null) return;
  throw new Error(`lock file ${lockFile} expired after ${LOCK_TIMEOUT_MS} ms and another process removed it`);
}

/**
 * Runs `criticalSection` while it holds the lock on `directory`. Each contender creates its lock file before it lists
 * the others, so at least one of any two detects the conflict and backs off.
 */
export async function withDirectoryLock(
  directory: string,
  criticalSection: (assertLockHeld: AssertLockHeld) => Promise<void>,
): Promise<void> {
  for (;;) {
    const lockFile = join(directory, LOCK_FILE_PREFIX + randomUUID());
    await appendFile(lockFile, '.');
    // The flag `r+` does not create the file, so a heartbeat cannot restore an expired lock.
    const touchLockFile = () => void appendFile(lockFile, '.', { flag: 'r+' }).catch(() => undefined);
    const heartbeat = setInterval(touchLockFile, HEARTBEAT_INTERVAL_MS);
    try {
      if (await tryAcquireLock(directory, lockFile)) return await criticalSection(() => assertLockFileExists(lockFile));
    } finally {
      clearInterval(heartbeat);
      await rm(lockFile, { force: true });
    }
    await setTimeout(Math.random() * MAX_BACKOFF_MS);
  }
}
