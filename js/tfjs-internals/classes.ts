// Tells TF.js's own layers, activations, regularizers and optimizers from a program's subclasses and patches.
import { serialization } from '@tensorflow/tfjs-core';

/** The methods of a class by name, including the inherited ones. */
export type MethodTable = Map<string, unknown>;

/** The built-in prototypes, each with its methods at the time of `captureBuiltInClass`. */
const methodTables = new Map<object, MethodTable>();

/** Returns the prototype of the class that is registered for serialization as `className`, if TF.js defines it. */
export function findRegisteredPrototype(className: string): object | undefined {
  const constructor = serialization.SerializationMap.getMap().classNameMap[className]?.[0];
  if (constructor === undefined) return undefined;
  // A subclass that inherits its `className` replaces the parent class in the registry.
  const parent = Object.getPrototypeOf(constructor) as { className?: string };
  return parent.className === className ? undefined : (constructor.prototype as object);
}

/** Takes `prototype`, with the methods that it has now, as built-in. */
export function captureBuiltInClass(prototype: object | undefined): void {
  if (prototype === undefined || methodTables.has(prototype)) return;
  const methods: MethodTable = new Map();
  for (let owner = prototype; Object.getPrototypeOf(owner) !== null; owner = Object.getPrototypeOf(owner) as object) {
    for (const key of Object.getOwnPropertyNames(owner)) {
      // The program may have patched a base class since that was captured.
      const value: unknown = methodTables.get(owner)?.get(key) ?? Object.getOwnPropertyDescriptor(owner, key)!.value;
      if (typeof value === 'function' && key !== 'constructor' && !methods.has(key)) methods.set(key, value);
    }
  }
  methodTables.set(prototype, methods);
}

/** Returns true if `value` is an original method of a built-in class. The layer `Softmax` stores one in a property. */
export function isBuiltInMethod(value: unknown): boolean {
  return [...methodTables.values()].some((methods) => [...methods.values()].includes(value));
}

/** Returns the original methods of the class of `instance`, or undefined if that class is not built-in. */
export function findBuiltInMethods(instance: object): MethodTable | undefined {
  return methodTables.get(Object.getPrototypeOf(instance) as object);
}

/** Returns the original methods of the nearest built-in class that `instance` is or inherits from. */
export function findInheritedMethods(instance: object | null): MethodTable | undefined {
  if (instance === null) return undefined;
  return methodTables.get(instance) ?? findInheritedMethods(Object.getPrototypeOf(instance) as object | null);
}

/** Returns the name under which the class of `instance` is serialized, or else its JavaScript name. */
export function getClassName(instance: object): string {
  const { className, name } = (instance.constructor ?? {}) as { className?: string; name?: string };
  return className ?? name ?? 'Object';
}
