// Encodes the variable-length arguments of a call. `crates/tenrec-bridge/src/argument_buffer.rs` decodes them.
import { type Handle, TAG_BOOL, TAG_LIST, TAG_MISSING, TAG_NUMBER, TAG_STRING } from './calls';

/** The maximum nesting depth of lists in an attribute. TF.js's own attributes have a depth of at most 2. */
const MAX_LIST_DEPTH = 8;
/** The maximum count of numbers in a request. */
const MAX_REQUEST_LENGTH = 1 << 27;

/** The part of the argument buffer that follows its header. */
export interface PayloadOwner {
  readonly payload: Float64Array;
  /** Enlarges `payload` to at least `minLength` elements, keeping its contents. */
  growPayload(minLength: number): void;
}

export class RequestWriter {
  private length = 0;

  constructor(private readonly owner: PayloadOwner) {}

  /** Starts a request of `itemCount` items. No other call may be made until the request's own. */
  begin(itemCount: number): void {
    this.length = 0;
    this.writeNumber(itemCount);
  }

  /** Writes a whole request that consists of `numbers`, such as handles. */
  writeList(numbers: number[]): void {
    this.begin(numbers.length);
    for (const number of numbers) this.writeNumber(number);
  }

  writeNumber(value: number): void {
    const { owner, length } = this;
    if (length === owner.payload.length) {
      if (length >= MAX_REQUEST_LENGTH) throw new Error(`the arguments exceed ${MAX_REQUEST_LENGTH} numbers`);
      owner.growPayload(2 * length);
    }
    owner.payload[length] = value;
    this.length = length + 1;
  }

  writeTensor(handle: Handle, shape: readonly number[]): void {
    this.writeNumber(handle);
    this.writeNumber(shape.length);
    for (let axis = 0; axis < shape.length; axis++) this.writeNumber(shape[axis]);
  }

  writeOmittedTensor(): void {
    this.writeNumber(-1);
  }

  /** Writes the attribute `value`, which is inside `depth` lists. `name` is for error messages. */
  writeAttribute(name: string, value: unknown, depth = 0): void {
    if (value === undefined || value === null) {
      this.writeNumber(TAG_MISSING);
    } else if (typeof value === 'number' || typeof value === 'boolean') {
      this.writeNumber(typeof value === 'number' ? TAG_NUMBER : TAG_BOOL);
      this.writeNumber(+value);
    } else if (typeof value === 'string') {
      this.writeNumber(TAG_STRING);
      this.writeNumber(value.length);
      for (let index = 0; index < value.length; index++) this.writeNumber(value.charCodeAt(index));
    } else if (Array.isArray(value) || ArrayBuffer.isView(value)) {
      if (depth === MAX_LIST_DEPTH) throw new Error(`${name} is nested more than ${MAX_LIST_DEPTH} deep`);
      const list = value as ArrayLike<unknown>;
      this.writeNumber(TAG_LIST);
      this.writeNumber(list.length);
      for (let index = 0; index < list.length; index++) this.writeAttribute(name, list[index], depth + 1);
    } else {
      throw new Error(`${name}: expected a number, boolean, string or array, got type ${typeof value}`);
    }
  }
}
