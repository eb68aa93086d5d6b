// Replaces properties of TF.js's objects, permanently or for the duration of one call.

/** A property and its temporary replacement. */
export type Override = [object: object, key: string, replacement: { value: unknown } | { get: () => unknown }];

/** Returns the object in the prototype chain of `object` that defines `key`, or `object` if none does. */
export function findPropertyOwner(object: object, key: string): object {
  for (let owner: object | null = object; owner !== null; owner = Object.getPrototypeOf(owner) as object | null) {
    if (Object.hasOwn(owner, key)) return owner;
  }
  return object;
}

/** Returns false if `object` is frozen, sealed or non-extensible in a way that rejects `replacement`. */
export function canOverride([object, key, replacement]: Override): boolean {
  const descriptor = Object.getOwnPropertyDescriptor(object, key);
  if (descriptor === undefined) return Object.isExtensible(object);
  return descriptor.configurable === true || (descriptor.writable === true && 'value' in replacement);
}

/** Applies one override and returns the function that reverts it. */
function applyOverride([object, key, replacement]: Override): () => void {
  const original = Object.getOwnPropertyDescriptor(object, key);
  const isWritable = 'value' in replacement && original?.writable === undefined;
  Object.defineProperty(object, key, {
    ...(original === undefined && { configurable: true }),
    ...(isWritable && { writable: true }),
    ...replacement,
  });
  return () => {
    // A value that the program assigned while the override was active stays.
    if ('value' in replacement && Reflect.get(object, key) !== replacement.value) return;
    if (original === undefined) Reflect.deleteProperty(object, key);
    else Reflect.defineProperty(object, key, original);
  };
}

/** Returns the result of `work`, called with `overrides` applied. Each override must pass `canOverride`. */
export function withOverrides<T>(overrides: Override[], work: () => T): T {
  const reverts = overrides.map(applyOverride);
  try {
    return work();
  } finally {
    for (const revert of reverts.reverse()) revert();
  }
}

type Method = (...args: never[]) => unknown;
/** Receives `this`, the original method bound to it, and the arguments. */
export type Interceptor<Self, M> = M extends (...args: infer Args) => infer Result
  ? (self: Self, callOriginal: (...args: Args) => Result, ...args: Args) => Result
  : never;

/** Returns an override that routes the calls of the method `key` of `object` through `interceptor`. */
export function interceptMethod<Self extends object, Key extends keyof Self & string>(
  object: Self,
  key: Key,
  interceptor: Interceptor<Self, Self[Key]>,
): Override {
  const original = object[key] as Method;
  function intercept(this: Self, ...args: never[]): unknown {
    return (interceptor as unknown as Interceptor<Self, Method>)(this, original.bind(this), ...args);
  }
  return [findPropertyOwner(object, key), key, { value: intercept }];
}

/** Like `interceptMethod`, but takes effect at once and for good. The method must have passed `probeMethods`. */
export function patchMethod<Self extends object, Key extends keyof Self & string>(
  object: Self,
  key: Key,
  interceptor: Interceptor<Self, Self[Key]>,
): void {
  applyOverride(interceptMethod(object, key, interceptor));
}

/** Sets `marker` on `prototype` so that it is patched only once. Returns false if it is set or cannot be set. */
export function claimPrototype(prototype: object, marker: symbol): boolean {
  return !Object.hasOwn(prototype, marker) && Reflect.defineProperty(prototype, marker, { value: true });
}

/**
 * Returns null if each of `methodNames` is a method of `object` that can be replaced. Otherwise returns the reason,
 * in which `object` is called `objectName`.
 */
export function probeMethods(objectName: string, object: object, methodNames: string[]): string | null {
  for (const name of methodNames) {
    if (typeof Reflect.get(object, name) !== 'function') return `this version of TF.js has no ${objectName}.${name}`;
    if (!canOverride([findPropertyOwner(object, name), name, { value: null }])) {
      return `${objectName}.${name} is read-only`;
    }
  }
  return null;
}
