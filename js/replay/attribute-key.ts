// Compares the attributes of kernel calls.

/** Returns a key that is equal for equal attribute values, or null if `value` holds a function or a tensor. */
export function computeAttributeKey(value: unknown): string | null {
  if (typeof value === 'function') return null;
  if (typeof value === 'string') return `'${value}'`;
  if (typeof value !== 'object' || value === null) return Object.is(value, -0) ? ' -0' : ` ${value as number}`;
  if ('dataId' in value) return null;
  const isArray = Array.isArray(value);
  let key = '[';
  for (const name of isArray ? value.keys() : Object.keys(value)) {
    const itemKey = computeAttributeKey(value[name as never]);
    if (itemKey === null) return null;
    key += isArray ? itemKey : `,${name}${itemKey}`;
  }
  return `${key}]`;
}
