// Finds the layers that a LayersModel calls, checks that they are built-in, and takes a snapshot of their settings.
import { findBuiltInMethods, findInheritedMethods, getClassName, isBuiltInMethod } from '../tfjs-internals/classes';
import * as internals from '../tfjs-internals/layers';
import type { Layer, LayersModel, LayerVariable } from '../tfjs-internals/layers';
import type { Inspection } from './cache';
import { StateSnapshot } from './snapshot';

/** For each closure that `addWeight` added to the losses of a layer, the regularizer and the weight that it uses. */
export const regularizerClosures = new WeakMap<object, [regularizer: object, weight: LayerVariable]>();

/** A longer list or dictionary in a custom layer, such as a vocabulary, is watched only by identity. */
const MAX_CUSTOM_DATA_LENGTH = 256;

const isObject = (value: unknown): value is object => typeof value === 'object' && value !== null;

function describePart(part: object): string {
  const { name } = part as Partial<Layer>;
  return typeof name === 'string' ? `the layer ${name}` : `an instance of ${getClassName(part)}`;
}

function hasBuiltInMethod(part: object, key: string): boolean {
  return Reflect.get(part, key) === findInheritedMethods(part)?.get(key);
}

function findOverriddenMethod(model: LayersModel): string | undefined {
  return internals.MODEL_METHODS.find((key) => !hasBuiltInMethod(model, key));
}

/** The inspection of some models or layers. Its parts are models, layers, cells, activations and regularizers. */
export class LayerInspection implements Inspection {
  reason: string | null = null;
  readonly snapshot = new StateSnapshot();
  readonly parts = new Set<object>();
  /** The cells whose dropout masks last for one call. */
  readonly maskResettingCells = new Set<internals.RecurrentCell>();
  private readonly visitedPrototypes = new Set<object>();
  private readonly visitedWeights = new Set<LayerVariable>();

  /** The methods and list elements that hold guarded functions, which a replay calls again. */
  readonly guardedProperties: [object: object, key: string][] = [];
  private readonly modelLayers = new Set<Layer>();

  /**
   * With `isTraining`, the regularizers and the constraints are parts too. With `usesGuards`, a layer of a model that is
   * not deterministic and built-in becomes a guarded function; otherwise it is a part, and a reason for rejection.
   */
  constructor(
    roots: Iterable<object>,
    readonly isTraining: boolean,
    private readonly usesGuards = false,
  ) {
    for (const root of roots) this.parts.add(root);
    // The loop also visits the parts that its iterations add.
    for (const part of this.parts) {
      if (Reflect.get(part, '_callHook') != null) this.reject(`${describePart(part)} has a call hook`);
      if (internals.isLayersModel(part)) this.inspectModel(part);
      else this.inspectLayer(part);
    }
  }

  /** Makes the function `object[key]` a guarded function. */
  guardProperty(object: object, key: string): void {
    if (this.guardedProperties.some((guarded) => guarded[0] === object && guarded[1] === key)) return;
    this.guardedProperties.push([object, key]);
    this.snapshot.watchProperties(object, [key]);
  }

  isCurrent(): boolean {
    return this.snapshot.isCurrent();
  }

  reject(reason: string): void {
    this.reason ??= reason;
  }

  /** Watches the variable of `weight`, and the methods that access it. */
  inspectWeight(weight: LayerVariable): void {
    if (this.visitedWeights.has(weight)) return;
    this.visitedWeights.add(weight);
    const keys = this.isTraining ? ['read', 'write'] : ['read'];
    this.snapshot.watchProperties(weight, ['val', ...keys, ...(this.isTraining ? ['constraint'] : [])]);
    const methods = findBuiltInMethods(weight);
    const isOverridden = (key: string): boolean =>
      methods === undefined ? Object.hasOwn(weight, key) : Reflect.get(weight, key) !== methods.get(key);
    if (keys.some(isOverridden)) this.reject('a method of a weight is overridden');
    if (this.isTraining && isObject(weight.constraint)) this.parts.add(weight.constraint);
  }

  private inspectModel(model: LayersModel): void {
    const { snapshot } = this;
    const overridden = findOverriddenMethod(model);
    if (overridden !== undefined) this.reject(`the method ${overridden} of the model ${model.name} is overridden`);
    snapshot.watchProperties(model, [...internals.MODEL_KEYS, ...internals.MODEL_METHODS]);
    snapshot.watchData(model.inputs);
    snapshot.watchData(model.outputs);
    // Execution follows the symbolic tensors, whose layers need not be in `model.layers`.
    const symbolicTensors = new Set(model.outputs);
    for (const symbolic of symbolicTensors) {
      snapshot.watchProperties(symbolic, ['sourceLayer', 'inputs', 'dtype']);
      if (model.inputs.includes(symbolic)) continue;
      snapshot.watchData(symbolic.inputs);
      this.addModelLayer(symbolic.sourceLayer);
      for (const input of symbolic.inputs) symbolicTensors.add(input);
    }
    if (isObject(model.model)) this.parts.add(model.model);
    if (this.isTraining) this.inspectModelLosses(model);
  }

  /** Returns true if `part` and everything that it calls are deterministic and built-in. */
  private isPure(part: object): boolean {
    return new LayerInspection([part], this.isTraining).reason === null;
  }

  private addModelLayer(layer: Layer): void {
    if (this.modelLayers.has(layer)) return;
    this.modelLayers.add(layer);
    const isModel = internals.isLayersModel(layer);
    const needsGuard = (): boolean =>
      isModel ? findOverriddenMethod(layer) !== undefined : !layer.stateful && !this.isPure(layer);
    if (!this.usesGuards || !needsGuard()) return void this.parts.add(layer);
    this.snapshot.watchProperties(layer, ['supportsMasking']);
    this.guardProperty(layer, 'apply');
    if (layer.supportsMasking) this.guardProperty(layer, 'computeMask');
  }

  private inspectModelLosses(model: LayersModel): void {
    this.snapshot.watchProperties(model, ['calculateLosses']);
    if (!hasBuiltInMethod(model, 'calculateLosses')) return this.guardLosses(model);
    this.snapshot.watchData(model.layers);
    for (const layer of model.layers) {
      if (!internals.isLayersModel(layer)) this.inspectLayerLosses(layer);
      else if (!this.parts.has(layer)) this.guardLosses(layer);
    }
  }

  private inspectLayerLosses(layer: Layer): void {
    this.snapshot.watchProperties(layer, ['calculateLosses', '_losses']);
    this.snapshot.watchData(layer._losses);
    const closures = layer._losses.map((closure) => regularizerClosures.get(closure));
    const isBuiltIn = hasBuiltInMethod(layer, 'calculateLosses') && layer.losses === layer._losses;
    if (!isBuiltIn || !closures.every((closure) => closure !== undefined && this.isPure(closure[0]))) {
      if (this.usesGuards) return this.guardLosses(layer);
      this.reject(`${describePart(layer)} has a loss of the program`);
    }
    for (const [regularizer, weight] of closures.filter((closure) => closure !== undefined)) {
      this.parts.add(regularizer);
      this.inspectWeight(weight);
    }
  }

  private guardLosses(layer: Layer): void {
    if (this.usesGuards) this.guardProperty(layer, 'calculateLosses');
    else this.reject(`${describePart(layer)} has a loss of the program`);
  }

  private inspectLayer(part: object): void {
    const isBuiltIn = this.inspectClass(part);
    if ((part as Layer).stateful) this.reject(`${describePart(part)} is stateful`);
    // The other noise layers have overrides that make their random numbers inputs of a recording.
    if (this.isTraining && getClassName(part) === 'AlphaDropout') this.reject('it has an AlphaDropout layer');
    const cell = Reflect.get(part, 'cell') as internals.RecurrentCell;
    if (isBuiltIn && internals.MASK_RESETTING_CLASS_NAMES.has(getClassName(part))) this.maskResettingCells.add(cell);
    const maskKeys = this.maskResettingCells.has(part as internals.RecurrentCell) ? internals.DROPOUT_MASK_KEYS : [];
    this.snapshot.watchOwnProperties(part, isBuiltIn ? [...internals.VOLATILE_KEYS, ...maskKeys] : []);
    for (const [key, descriptor] of Object.entries(Object.getOwnPropertyDescriptors(part))) {
      const value: unknown = descriptor.value;
      if ((typeof value === 'function' && !isBuiltInMethod(value)) || 'get' in descriptor) {
        this.reject(`${describePart(part)} has a function of the program in its property ${key}`);
      }
      if (!descriptor.enumerable) this.snapshot.watchProperties(part, [key]);
      const isUnused = internals.BOOKKEEPING_KEYS.has(key) || (isBuiltIn && internals.WEIGHT_LIST_KEYS.has(key));
      if (!isObject(value) || isUnused) continue;
      if (isBuiltIn || Object.keys(value).length <= MAX_CUSTOM_DATA_LENGTH) this.inspectProperty(key, value);
    }
  }

  private inspectProperty(key: string, value: object): void {
    const isChild = internals.CHILD_KEYS.has(key);
    if (!isChild || Array.isArray(value)) this.snapshot.watchData(value);
    for (const item of [value as unknown].flat().filter(isObject)) {
      if (internals.isLayerVariable(item)) this.inspectWeight(item);
      else if (isChild) this.parts.add(item);
    }
  }

  /** Returns true if the class of `part` is built-in. Watches its methods, which may have been patched. */
  private inspectClass(part: object): boolean {
    const methods = findBuiltInMethods(part);
    const prototype = Object.getPrototypeOf(part) as object;
    // An own property that shadows these can be non-enumerable, so `watchOwnProperties` would not see it.
    this.snapshot.watchProperties(part, ['call', 'apply']);
    if (methods === undefined) this.reject(`${describePart(part)} is not a deterministic built-in class`);
    else if (!this.visitedPrototypes.has(prototype)) {
      this.visitedPrototypes.add(prototype);
      this.snapshot.watchProperties(prototype, methods.keys());
      for (const [key, method] of methods) {
        if (Reflect.get(prototype, key) !== method) this.reject(`${getClassName(part)}.prototype.${key} is patched`);
      }
    }
    return methods !== undefined;
  }
}
