// Keeps a variable from being assigned a value whose deferred index check fails.
import { type Tensor, Variable } from '@tensorflow/tfjs-core';
import { createVersionedSymbol } from '../package-version';
import { getEnginePrototype, listVariables } from '../tfjs-internals/engine';
import { claimPrototype, patchMethod, probeMethods } from '../tfjs-internals/patch';
import type { TenrecBackend } from './backend';

const PATCHED = createVersionedSymbol('checked-assign');

/** Returns the Tenrec backend that stores the data of `tensor`, if there is one. */
type FindBackend = (tensor: Tensor) => TenrecBackend | undefined;

function patchAssign(prototype: Variable, findBackend: FindBackend): void {
  if (Object.hasOwn(prototype, PATCHED) || probeMethods('Variable', prototype, ['assign']) !== null) return;
  if (!claimPrototype(prototype, PATCHED)) return;
  patchMethod(prototype, 'assign', (_, assign, value: Tensor) => {
    findBackend(value)?.checkIndices(value.dataId);
    assign(value);
  });
}

/** Makes `Variable.assign` throw, before it changes the variable, if its argument depends on an index out of range. */
export function checkAssignments(findBackend: FindBackend): void {
  const patchClassOf = (variable: Variable) => patchAssign(Object.getPrototypeOf(variable) as Variable, findBackend);
  patchAssign(Variable.prototype as Variable, findBackend);
  // The engine creates variables with the class of the first copy of tfjs-core that was loaded.
  const enginePrototype = getEnginePrototype();
  if (probeMethods('Engine', enginePrototype, ['makeVariable']) !== null) return;
  if (!claimPrototype(enginePrototype, PATCHED)) return;
  listVariables().forEach(patchClassOf);
  patchMethod(enginePrototype, 'makeVariable', (_, makeVariable, ...args) => {
    const variable = makeVariable(...args);
    // A recording in progress has overridden `assign` temporarily.
    if (!findBackend(variable)?.substitute) patchClassOf(variable);
    return variable;
  });
}
