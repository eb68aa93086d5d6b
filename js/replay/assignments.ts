// The undo log of the variable assignments in a recorded call.
import { dispose, type Tensor, type Variable } from '@tensorflow/tfjs-core';
import { retainData } from '../tfjs-internals/engine';

export class AssignmentLog {
  /** The value of each assigned variable before its first assignment. */
  private readonly previousValues = new Map<Variable, Tensor>();

  /** The assigned variables, in the order of their first assignments. */
  get variables(): Variable[] {
    return [...this.previousValues.keys()];
  }

  has(variable: Variable): boolean {
    return this.previousValues.has(variable);
  }

  /** Call this before each assignment to `variable`. */
  add(variable: Variable): void {
    if (!this.has(variable) && !variable.isDisposed) this.previousValues.set(variable, retainData(variable));
  }

  rollBack(): void {
    for (const [variable, value] of this.previousValues) if (!variable.isDisposed) variable.assign(value);
  }

  dispose(): void {
    dispose([...this.previousValues.values()]);
  }
}
