// Builds the LayersModel of a translated Keras 3 model, with the stored weights as the initial values of its variables.
import { layers, type LayersModel, type LayerVariable, models } from '@tensorflow/tfjs';
import { clone, type NamedTensorMap, serialization, type Tensor, util } from '@tensorflow/tfjs-core';
import type { Layer } from '../tfjs-internals/layers';
import { interceptMethod, withOverrides } from '../tfjs-internals/patch';
import type { Translation } from './translation';

/** The stored weights that no variable has yet, by name. */
type UnusedWeights = Map<string, Tensor>;

/** Removes the weight `name` from `weights` and returns it, if it has `expectedShape`. */
function takeWeight(weights: UnusedWeights, name: string, expectedShape: unknown): Tensor {
  const weight = weights.get(name)!;
  if (!util.arraysEqual(weight.shape, expectedShape as number[])) {
    throw new Error(`expected shape [${String(expectedShape)}] for the weight ${name}, got [${String(weight.shape)}]`);
  }
  weights.delete(name);
  return weight;
}

function checkCustomClasses(customLayers: Record<string, string>): void {
  for (const [name, className] of Object.entries(customLayers)) {
    if (Object.hasOwn(serialization.SerializationMap.getMap().classNameMap, className)) continue;
    throw new Error(
      `"${name}" (${className}): this class is not supported. ` +
        `To use a class of your own, pass it to tf.serialization.registerClass with the className ${className}`,
    );
  }
}

/** Returns `layer` and all layers in it, if it is a model or a wrapper. */
function listLayers(layer: layers.Layer): layers.Layer[] {
  const { layers: members, layer: wrapped } = layer as { layers?: layers.Layer[]; layer?: layers.Layer };
  return [layer, ...[members ?? wrapped ?? []].flat().flatMap(listLayers)];
}

/** Returns the variable of `layer` at `path`, which has the names of any sublayers' properties and then an index. */
function findCustomVariable(layer: layers.Layer | undefined, [key, ...path]: string[]): LayerVariable | undefined {
  if (layer === undefined || path.length === 0) return layer?.weights?.[Number(key)];
  const camelCaseKey = key.replace(/_(.)/g, (_, character: string) => character.toUpperCase());
  return findCustomVariable((Reflect.get(layer, key) ?? Reflect.get(layer, camelCaseKey)) as layers.Layer, path);
}

/** Assigns `weights` to the variables of the custom layers in `model`, and returns those variables. */
function assignCustomWeights(model: LayersModel, weights: UnusedWeights): LayerVariable[] {
  const layersByName = new Map(listLayers(model).map((layer) => [layer.name, layer]));
  return [...weights.keys()].map((name) => {
    const [layerName, ...path] = name.split('/');
    const variable = findCustomVariable(layersByName.get(layerName), path);
    if (variable === undefined) throw new Error(`the layer ${layerName} has no variable for the weight ${name}`);
    return variable.write(takeWeight(weights, name, variable.shape));
  });
}

/** Resolves to the model of `translation`. With no `storedWeights`, its variables have their initial values. */
export async function buildModel(translation: Translation, storedWeights: NamedTensorMap): Promise<LayersModel> {
  checkCustomClasses(translation.customLayers ?? {});
  const weights: UnusedWeights = new Map(Object.entries(storedWeights));
  const [created, loaded] = [new Set<LayerVariable>(), new Set<LayerVariable>()];
  // This checks each shape before anything of that size is allocated, and skips the random initializers.
  const prototype = layers.Layer.prototype as unknown as Layer;
  const initializeFromFile = interceptMethod(
    prototype,
    'addWeight',
    (layer, addWeight, name, shape, dtype, ...rest) => {
      const path = `${layer.name}/${String(name)}`;
      const weight = weights.has(path) ? takeWeight(weights, path, shape) : undefined;
      if (weight) rest[0] = { apply: () => clone(weight) };
      const variable = addWeight(name, shape, dtype, ...rest);
      for (const set of weight ? [created, loaded] : [created]) set.add(variable as unknown as LayerVariable);
      return variable;
    },
  );
  try {
    // TF.js builds all layers before this call returns its promise.
    const model = await withOverrides([initializeFromFile], () =>
      models.modelFromJSON(translation.modelTopology as never),
    );
    for (const variable of assignCustomWeights(model, weights)) loaded.add(variable);
    const unloaded = loaded.size > 0 ? model.weights.find((variable) => !loaded.has(variable)) : undefined;
    if (unloaded) throw new Error(`the file has no weight for the variable ${unloaded.originalName}`);
    return model;
  } catch (error) {
    for (const variable of created) variable.dispose();
    throw error;
  }
}
