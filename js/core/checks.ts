/** Tests of values that come from a link, which anyone may have edited. */

export type Check = (value: unknown) => boolean;

export const isText: Check = (value) => typeof value === "string";
export const isFlag: Check = (value) => typeof value === "boolean";
export const isNumber: Check = (value) => Number.isFinite(value);
export const isPositive: Check = (value) => isNumber(value) && Number(value) > 0;

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

export function indexBelow(count = Number.MAX_SAFE_INTEGER): Check {
  return (value) => Number.isInteger(value) && Number(value) >= 0 && Number(value) < count;
}

export function oneOf(choices: readonly unknown[]): Check {
  return (value) => choices.some((each) => JSON.stringify(each) === JSON.stringify(value));
}

export function either(...checks: Check[]): Check {
  return (value) => checks.some((check) => check(value));
}

export function orNull(check: Check): Check {
  return (value) => value === null || check(value);
}

export function listOf(check: Check): Check {
  return (value) => Array.isArray(value) && value.every((item) => check(item));
}

export function tupleOf(...checks: Check[]): Check {
  return (value) =>
    Array.isArray(value) &&
    value.length === checks.length &&
    checks.every((check, at) => check(value[at]));
}

export function recordOf(check: Check): Check {
  return (value) => isRecord(value) && Object.values(value).every((item) => check(item));
}

/** Other fields may be there too. */
export function withFields(fields: Record<string, Check>): Check {
  return (value) =>
    isRecord(value) && Object.entries(fields).every(([name, check]) => check(value[name]));
}

/** Has the types of `model`, as far as that shows them. */
export function like(model: unknown): Check {
  if (model === null) return orNull(either(isText, isNumber));
  if (Array.isArray(model)) return listOf(like(model[0] ?? null));
  if (!isRecord(model)) return (value) => typeof value === typeof model;
  return withFields(Object.fromEntries(Object.entries(model).map(([k, part]) => [k, like(part)])));
}

/** Beyond any Int64, even with a margin around it. */
const FAR_NS = 2 ** 64;
const isTime: Check = (value) => isNumber(value) && Math.abs(Number(value)) < FAR_NS;

/** `[start, end]`, and long enough that the pixels between them are different numbers. */
export const isWindow: Check = (value) => {
  if (!tupleOf(isTime, isTime)(value)) return false;
  const [startNs, endNs] = value as number[];
  return endNs - startNs >= Math.max(1, Math.abs(endNs) * 2 ** -46);
};

export const isSpan: Check = (value) =>
  isRecord(value) &&
  isTime(value.startNs) &&
  isTime(value.endNs) &&
  Number(value.startNs) <= Number(value.endNs);

export const isTimes = recordOf(isTime);

export const isScope: Check = (value) => isSpan(value) && withFields({ isStep: isFlag })(value);

const ofKind = (kind: string, fields: Record<string, Check> = {}) =>
  withFields({ kind: oneOf([kind]), ...fields });

/** A `Selection` or null. Without the counts, any id passes. */
export function selectionIn(counts: { sliceCount?: number; matchCount?: number } = {}): Check {
  const isId = indexBelow(counts.sliceCount);
  return orNull(
    either(
      ofKind("slice", { id: isId }),
      ofKind("slices", { ids: listOf(isId) }),
      ofKind("match", { index: indexBelow(counts.matchCount) }),
      (value) => ofKind("range")(value) && isSpan(value),
    ),
  );
}

/** A `Query` or null. */
export const isQuery = orNull(
  either(
    withFields({ kind: oneOf(["text", "regex"]), text: isText }),
    ofKind("marked", { serial: isNumber }),
    ofKind("group", { codes: listOf(isNumber), label: isText, grouping: isText, scope: isScope }),
  ),
);
