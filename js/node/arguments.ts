// Argument validation. In each function, `name` identifies the caller and its parameter, such as `decodeJpeg: ratio`.
import { inspect } from 'node:util';

/** Throws unless `isValid`. `expected` describes the valid values, and `actual` is the value that was passed. */
export function checkArgument(isValid: boolean, name: string, expected: string, actual: unknown): asserts isValid {
  if (isValid) return;
  const formatted = inspect(actual, { depth: 0, maxArrayLength: 8, maxStringLength: 60 });
  throw new Error(`${name}: expected ${expected}, got ${formatted}`);
}

/** Throws unless `value` is an integer from `min` to `max`, inclusive. */
export function checkInteger(name: string, value: number, min: number, max = Infinity): void {
  const range = max === Infinity ? `of at least ${min}` : `from ${min} to ${max}`;
  checkArgument(Number.isInteger(value) && value >= min && value <= max, name, `an integer ${range}`, value);
}

/** Throws unless `value` is an element of `allowed`. */
export function checkOneOf<T>(name: string, value: T, allowed: T[]): void {
  checkArgument(allowed.includes(value), name, allowed.map((option) => inspect(option)).join(' or '), value);
}

/**
 * Returns `value` truncated toward zero, as tfjs-node converts an integer attribute. Throws if that is out of range.
 */
export function truncateToInteger(name: string, value: number, min: number, max: number): number {
  const integer = typeof value === 'number' ? Math.trunc(value) : NaN;
  checkArgument(integer >= min && integer <= max, name, `a number from ${min} to ${max}`, value);
  // The addition turns -0 into 0.
  return integer + 0;
}
