/** Reads what `npulens/wire.py` writes. Keys arrive in camelCase. */

import { decode as decodeMessagePack, ExtensionCodec } from "@msgpack/msgpack";

/** A code of -1 is null. `values` is sorted. */
export interface TextColumn {
  codes: Int32Array;
  values: string[];
}

export interface ListColumn {
  ends: Int32Array;
  items: Int32Array;
}

const extensionCodec = new ExtensionCodec();
for (const [type, Column] of [
  [1, Float64Array],
  [2, Int32Array],
] as const) {
  // The copy aligns the bytes, which may lie at any offset in the message.
  extensionCodec.register({
    type,
    encode: () => null,
    decode: (bytes) => new Column(bytes.slice().buffer),
  });
}

export function decode<T>(data: ArrayBufferView): T {
  return decodeMessagePack(data, {
    extensionCodec,
    mapKeyConverter: (key) => String(key).replace(/_(.)/g, (_, letter) => letter.toUpperCase()),
  }) as T;
}

/** A question's arguments, as Python spells them. */
export function snakeCased(values: object): Record<string, unknown> {
  const snake = (key: string) => key.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);
  return Object.fromEntries(Object.entries(values).map(([key, value]) => [snake(key), value]));
}

export function textAt(column: TextColumn, row: number): string | null {
  return column.values[column.codes[row]] ?? null;
}

export function listAt(column: ListColumn, row: number): Int32Array {
  return column.items.subarray(column.ends[row - 1] ?? 0, column.ends[row]);
}
