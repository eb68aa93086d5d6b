// A copy of the JavaScript state that a recording depends on, which is compared with that state before each replay.
import { isPlainObject } from './structure';

/** Matches any value. */
const IGNORED = Symbol('ignored');
/** The maximum nesting depth that `watchData` follows. */
const MAX_DATA_DEPTH = 8;

function areValuesUnchanged(actual: ArrayLike<unknown>, expected: unknown[]): boolean {
  if (actual.length !== expected.length) return false;
  for (let index = 0; index < expected.length; index++) {
    if (!Object.is(actual[index], expected[index]) && expected[index] !== IGNORED) return false;
  }
  return true;
}

function isList(value: object): value is ArrayLike<unknown> {
  return Array.isArray(value) || (ArrayBuffer.isView(value) && 'length' in value);
}

export class StateSnapshot {
  private readonly properties: { object: Record<string, unknown>; key: string; value: unknown }[] = [];
  private readonly objects: { object: object; prototype: unknown; keys: string[]; values: unknown[] }[] = [];
  private readonly lists: { list: ArrayLike<unknown>; elements: unknown[] }[] = [];
  private readonly visitedData = new Set<object>();

  /** The number of values that `isCurrent` compares. */
  get size(): number {
    const lengths = [
      ...this.objects.map(({ values }) => values.length),
      ...this.lists.map(({ elements }) => elements.length),
    ];
    return lengths.reduce((sum, length) => sum + length, this.properties.length);
  }

  /** Watches the own or inherited properties `keys` of `object`, by identity. */
  watchProperties(object: object, keys: Iterable<string>): void {
    for (const key of keys) {
      this.properties.push({ object: object as Record<string, unknown>, key, value: Reflect.get(object, key) });
    }
  }

  /** Watches the prototype of `object`, its number of own properties, and the value of each but `ignoredKeys`. */
  watchOwnProperties(object: object, ignoredKeys: readonly string[] = []): void {
    const values = Object.entries<unknown>(object as never).map(([key, value]) =>
      ignoredKeys.includes(key) ? IGNORED : value,
    );
    this.objects.push({ object, prototype: Object.getPrototypeOf(object), keys: Object.keys(object), values });
  }

  /** Watches the contents of `value` recursively, as far as they are arrays, typed arrays and plain objects. */
  watchData(value: unknown, depth = 0): void {
    if (typeof value !== 'object' || value === null || depth > MAX_DATA_DEPTH || this.visitedData.has(value)) return;
    if (isList(value)) this.lists.push({ list: value, elements: Array.from(value) });
    else if (isPlainObject(value)) this.watchOwnProperties(value);
    else return;
    this.visitedData.add(value);
    for (const item of Object.values(value)) this.watchData(item, depth + 1);
  }

  /** Assigns its original value to each watched property that has changed. The returned function undoes that. */
  revertChanges(): () => void {
    const changes: [object: object, key: string, changedValue: unknown][] = [];
    const revert = (object: object, key: string, value: unknown): void => {
      if (value === IGNORED || Object.is(Reflect.get(object, key), value)) return;
      changes.push([object, key, Reflect.get(object, key)]);
      Reflect.set(object, key, value);
    };
    for (const { object, key, value } of this.properties) revert(object, key, value);
    for (const { object, keys, values } of this.objects)
      keys.forEach((key, index) => revert(object, key, values[index]));
    for (const { list, elements } of this.lists) {
      // Restoring a shorter length deletes the appended elements, so they are reverted first.
      for (let index = elements.length; index < list.length; index++) revert(list, String(index), undefined);
      revert(list, 'length', elements.length);
      elements.forEach((element, index) => revert(list, String(index), element));
    }
    return () => changes.reverse().forEach(([object, key, changedValue]) => Reflect.set(object, key, changedValue));
  }

  /** Returns true if everything that is watched still has the value that it had when it was added. */
  isCurrent(): boolean {
    for (const { object, key, value } of this.properties) if (!Object.is(object[key], value)) return false;
    for (const { list, elements } of this.lists) if (!areValuesUnchanged(list, elements)) return false;
    for (const { object, prototype, values } of this.objects) {
      if (Object.getPrototypeOf(object) !== prototype || !areValuesUnchanged(Object.values(object), values)) {
        return false;
      }
    }
    return true;
  }
}
