// Detects edits to the nodes of a loaded GraphModel. Comparing every node on every call would slow small models down, so
// the comparison starts only when code other than the executor first accesses the graph.
import type { Graph, GraphModel } from '../tfjs-internals/graph-model';
import { StateSnapshot } from './snapshot';

type Executor = NonNullable<GraphModel['executor']>;

function snapshotGraph(graph: Graph, snapshot = new StateSnapshot()): StateSnapshot {
  snapshot.watchProperties(graph, ['nodes']);
  snapshot.watchOwnProperties(graph.nodes);
  for (const node of Object.values(graph.nodes)) {
    snapshot.watchOwnProperties(node);
    for (const data of [node.attrParams, node.inputParams, node.inputNames]) snapshot.watchData(data);
  }
  for (const nested of Object.values(graph.functions ?? {})) snapshotGraph(nested, snapshot);
  return snapshot;
}

export class GraphWatcher {
  /** Null as long as only the executor has accessed the graph. */
  private snapshot: StateSnapshot | null = null;
  private editCount = 0;
  private readDepth = 0;
  private graph: Graph;

  constructor(executor: Executor) {
    this.graph = executor.graph;
    const onAccess = (): void => {
      if (this.readDepth === 0) this.snapshot ??= snapshotGraph(this.graph);
    };
    const set = (graph: Graph): void => {
      [this.graph, this.snapshot] = [graph, snapshotGraph(graph)];
      this.editCount++;
    };
    if (!Reflect.defineProperty(executor, 'graph', { get: () => (onAccess(), this.graph), set })) onAccess();
  }

  /** Returns the result of `work`, which may read the graph but neither edits it nor passes it to the program. */
  readGraph<Result>(work: () => Result): Result {
    this.readDepth++;
    try {
      return work();
    } finally {
      this.readDepth--;
    }
  }

  /** Returns the number of times that the graph has been found edited since it was loaded. */
  getEditCount(): number {
    if (this.snapshot?.isCurrent() === false) {
      this.snapshot = snapshotGraph(this.graph);
      this.editCount++;
    }
    return this.editCount;
  }
}

const watchers = new WeakMap<Executor, GraphWatcher>();

/** Returns the watcher of the graph of `executor`. Only `isNewlyLoaded` proves that the program has no reference yet. */
export function getGraphWatcher(executor: Executor, isNewlyLoaded = false): GraphWatcher {
  let watcher = watchers.get(executor);
  if (watcher === undefined) {
    watchers.set(executor, (watcher = new GraphWatcher(executor)));
    // This access starts the comparison.
    if (!isNewlyLoaded) void executor.graph;
  }
  return watcher;
}
