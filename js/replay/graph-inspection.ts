// Checks whether a GraphModel can be replayed or compiled, and detects later changes to it.
import { findInheritedMethods } from '../tfjs-internals/classes';
import { GRAPH_EXECUTOR_KEYS, GRAPH_EXECUTOR_METHODS, GRAPH_MODEL_METHODS } from '../tfjs-internals/graph-model';
import type { Graph, GraphModel, GraphNode } from '../tfjs-internals/graph-model';
import type { Inspection } from './cache';
import { getGraphWatcher } from './graph-changes';
import { StateSnapshot } from './snapshot';

/** Returns the first node of `graph` or of its functions that `isSupported` rejects. */
export function findUnsupportedNode(graph: Graph, isSupported: (node: GraphNode) => boolean): GraphNode | undefined {
  const nestedNodes = Object.values(graph.functions ?? {}).map((nested) => findUnsupportedNode(nested, isSupported));
  return Object.values(graph.nodes).find((node) => !isSupported(node)) ?? nestedNodes.find(Boolean);
}

/**
 * Returns an inspection that watches the executor, the graph, the methods and the weight tensors of `model`.
 * `findGraphReason` returns why the graph of a loaded model is unsupported, or null.
 */
export function inspectGraphModel(
  model: GraphModel,
  findGraphReason: (graph: Graph, isEdited: boolean) => string | null,
): Inspection {
  const { executor } = model;
  const snapshot = new StateSnapshot();
  snapshot.watchProperties(model, ['executor', 'initializer', 'signature', ...GRAPH_MODEL_METHODS]);
  if (executor === undefined) return { reason: 'the model is not loaded', isCurrent: () => snapshot.isCurrent() };
  snapshot.watchProperties(executor, ['weightMap', ...GRAPH_EXECUTOR_KEYS, ...GRAPH_EXECUTOR_METHODS]);
  const methods = findInheritedMethods(model);
  const overridden =
    GRAPH_MODEL_METHODS.find((key) => Reflect.get(model, key) !== methods?.get(key)) ??
    GRAPH_EXECUTOR_METHODS.find((key) => Object.hasOwn(executor, key));
  const watcher = getGraphWatcher(executor);
  const editCount = watcher.getEditCount();
  const graphReason = watcher.readGraph(() => findGraphReason(executor.graph, editCount > 0));
  const { weightMap } = executor;
  const names = Object.keys(weightMap);
  const weights = names.map((name) => weightMap[name][0]);
  return {
    reason: overridden === undefined ? graphReason : `the method ${overridden} is overridden`,
    isCurrent: () =>
      snapshot.isCurrent() &&
      watcher.getEditCount() === editCount &&
      weights.every((weight, index) => weightMap[names[index]]?.[0] === weight && weight?.isDisposed === false),
  };
}
