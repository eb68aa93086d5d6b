// Maps the small integers by which the engine refers to a driver's objects to those objects.

export class HandleTable<Value> {
  private readonly values = new Map<number, Value>();
  private readonly freeIds: number[] = [];

  /** Returns the id of the new entry for `value`. */
  add(value: Value): number {
    const id = this.freeIds.pop() ?? this.values.size;
    this.values.set(id, value);
    return id;
  }

  has(id: number): boolean {
    return this.values.has(id);
  }

  get(id: number): Value {
    return this.values.get(id)!;
  }

  /** Replaces the value of the existing entry `id`. */
  set(id: number, value: Value): void {
    this.values.set(id, value);
  }

  /** Removes the entry `id`, and returns its value. */
  take(id: number): Value {
    const value = this.get(id);
    this.values.delete(id);
    this.freeIds.push(id);
    return value;
  }

  listIds(): number[] {
    return [...this.values.keys()];
  }

  listValues(): Value[] {
    return [...this.values.values()];
  }
}
