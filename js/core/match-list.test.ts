import { expect, test } from "vitest";
import { groupRanked, sorted } from "./match-list";

const tracks = [{ thread: "Thread 10" }, { thread: "Thread 9" }];
const matches = [
  { index: 0, api: "a", ops: "x", track: 0, hostNs: 1, deviceNs: Number.NaN },
  { index: 1, api: "b", ops: "y", track: 1, hostNs: 5, deviceNs: Number.NaN },
  { index: 2, api: "a", ops: "z", track: 1, hostNs: 1, deviceNs: Number.NaN },
  { index: 3, api: "a", ops: "z", track: 0, hostNs: 1, deviceNs: Number.NaN },
];

test("threads sort by number, and ties stay in order of time", () => {
  expect(sorted(matches, "thread", 1, tracks).map(({ index }) => index)).toEqual([1, 2, 0, 3]);
});

test("without device time, groups rank by host time", () => {
  expect(groupRanked(matches, ({ api }) => api).map(({ hostNs }) => hostNs)).toEqual([5, 3]);
});
