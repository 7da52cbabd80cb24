import { expect, test } from "vitest";
import { confined, lengthNs, padded, scaled } from "./span";

const span = (startNs: number, endNs: number) => ({ startNs, endNs });

test("zooming keeps the anchor in place and stops at ten nanoseconds", () => {
  expect(scaled(span(0, 100), 0.5, 20)).toEqual(span(10, 60));
  expect(lengthNs(scaled(span(0, 100), 1e-6, 20))).toBe(10);
});

test("an instant is padded to a window that can be shown", () => {
  expect(padded(span(50, 50), 0.2)).toEqual(span(45, 55));
});

test("a confined span keeps its length", () => {
  expect(confined(span(-5, 5), span(0, 100))).toEqual(span(0, 10));
  expect(confined(span(95, 105), span(0, 100))).toEqual(span(90, 100));
});

test("years into a profile, the shortest window still has distinct pixels", () => {
  expect(lengthNs(padded(span(5e16, 5e16), 0.2))).toBeGreaterThan(2000);
});
