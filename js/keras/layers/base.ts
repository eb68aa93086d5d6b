// The base of the extension classes, which compute what Keras 3 does where TF.js's layers do not. Their configs come
// from `crates/tenrec-model/src/import/keras`, with keys and strings that TF.js has converted to camel case.
import { initializers, layers } from '@tensorflow/tfjs';
import type { LayerVariable } from '@tensorflow/tfjs';
import { cast, dropout, ones, serialization, type Tensor, tidy } from '@tensorflow/tfjs-core';
import { KERAS_CLASS_PREFIX } from '../../tfjs-internals/layers';
import type { Shape } from './shapes';

/** An initializer, a regularizer, a constraint or a layer in a config. */
export interface SerializedObject<Config = object> {
  className: string;
  config: Config;
}

interface VariableConfig {
  name: string;
  shape: number[];
  dtype: 'float32' | 'int32';
  trainable: boolean;
  initializer?: SerializedObject;
  regularizer?: SerializedObject;
  constraint?: SerializedObject;
}

export interface CommonConfig {
  name: string;
  trainable?: boolean;
  variables?: VariableConfig[];
  /** Whether the last input is a mask. */
  hasMask?: boolean;
}

/** The arguments of one call. `inputs` do not include `mask`, which has the dtype bool. */
export interface LayerCall {
  inputs: Tensor[];
  mask: Tensor | undefined;
  isTraining: boolean;
}

export type ExtensionClass = new (config: never) => layers.Layer;

/** Returns an instance of the class that is registered as `className`. */
export function deserializeObject<T>({ className, config }: SerializedObject): T {
  const entry = serialization.SerializationMap.getMap().classNameMap[className];
  if (entry === undefined) throw new Error(`this version of TF.js has no class ${className}`);
  return entry[1](entry[0], { ...config }) as T;
}

/** Returns the initializer of a variable whose config has none. */
function createDefaultInitializer(name: string) {
  if (name.endsWith('kernel')) return initializers.glorotUniform({});
  return /gamma|scale|variance/.test(name) ? initializers.ones() : initializers.zeros();
}

/** Returns a sampler of a dropout mask. It outlives a recorded call, so it is created where it captures no tensor. */
function createDropoutSampler(shape: number[], rate: number): () => Tensor {
  return () => tidy(() => dropout(ones(shape), rate));
}

export abstract class ExtensionLayer<Config = object> extends layers.Layer {
  protected readonly settings: Config & CommonConfig;
  /** In the order of `settings.variables`. */
  private variables: LayerVariable[] = [];

  constructor(config: Config & CommonConfig) {
    super({ name: config.name, trainable: config.trainable });
    this.settings = { ...config };
    // TF.js adds this key to every config that it deserializes.
    Reflect.deleteProperty(this.settings, 'customObjects');
  }

  /** Returns the outputs of one call. */
  protected abstract compute(call: LayerCall): Tensor | Tensor[];

  /** Returns the shapes of the outputs for `inputShapes`, which do not include that of a mask. */
  protected inferShapes(inputShapes: Shape[]): Shape[] {
    return [inputShapes[0]];
  }

  /** Keras's name of the class. */
  protected get kerasClassName(): string {
    return this.getClassName().slice(KERAS_CLASS_PREFIX.length);
  }

  override build(): void {
    this.variables = (this.settings.variables ?? []).map((variable) => {
      const create = <T>(object?: SerializedObject) => object && deserializeObject<T>(object);
      const { name, shape, dtype, trainable, initializer, regularizer, constraint } = variable;
      const initialValue = initializer ? deserializeObject<never>(initializer) : createDefaultInitializer(name);
      return this.addWeight(name, shape, dtype, initialValue, create(regularizer), trainable, create(constraint));
    });
    this.built = true;
  }

  override computeOutputShape(inputShape: Shape | Shape[]): Shape | Shape[] {
    const inputShapes = (Array.isArray(inputShape[0]) ? inputShape : [inputShape]) as Shape[];
    try {
      const shapes = this.inferShapes(this.settings.hasMask ? inputShapes.slice(0, -1) : inputShapes);
      return shapes.length === 1 ? shapes[0] : shapes;
    } catch (cause) {
      throw new Error(`"${this.name}" (${this.kerasClassName}): ${(cause as Error).message}`, { cause });
    }
  }

  override call(input: Tensor | Tensor[], { training }: { training?: boolean } = {}): Tensor | Tensor[] {
    return tidy(() => {
      const inputs = [input].flat();
      this.invokeCallHook(input, { training });
      const mask = this.settings.hasMask ? castIfNeeded(inputs.pop()!, 'bool') : undefined;
      return this.compute({ inputs: this.convertInputs(inputs), mask, isTraining: training === true });
    });
  }

  override getConfig(): serialization.ConfigDict {
    return { ...(this.settings as object), ...super.getConfig() };
  }

  /** Returns the result of `sampler`, which draws random numbers. Replay overrides it to make them an input. */
  drawSample(sampler: () => Tensor): Tensor {
    return sampler();
  }

  /** Returns `inputs` with the dtypes that `compute` takes. */
  protected convertInputs(inputs: Tensor[]): Tensor[] {
    return inputs.map((input) => castIfNeeded(input, 'float32'));
  }

  /** Returns the factors of a dropout at `rate` for a tensor of `shape`, or undefined if it drops nothing. */
  protected drawDropoutMask(shape: number[], rate: number | undefined, isTraining: boolean): Tensor | undefined {
    return isTraining && rate ? this.drawSample(createDropoutSampler(shape, rate)) : undefined;
  }

  protected findVariable(name: string): LayerVariable | undefined {
    return this.variables[this.settings.variables?.findIndex((variable) => variable.name === name) ?? -1];
  }

  protected getVariable(name: string): LayerVariable {
    const variable = this.findVariable(name);
    if (variable === undefined) throw new Error(`the layer ${this.name} has no weight ${name}`);
    return variable;
  }

  protected findWeight(name: string): Tensor | undefined {
    return this.findVariable(name)?.read();
  }

  protected getWeight(name: string): Tensor {
    return this.getVariable(name).read();
  }
}

export function castIfNeeded(x: Tensor, dtype: Tensor['dtype']): Tensor {
  return x.dtype === dtype ? x : cast(x, dtype);
}
