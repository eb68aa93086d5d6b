/** The `version` of package.json. */
export const VERSION = '0.1.0';

/** Returns a symbol that is shared by all copies of this version of the package, whose internals are compatible. */
export function createVersionedSymbol(name: string): symbol {
  return Symbol.for(`tenrec@${VERSION}/${name}`);
}
