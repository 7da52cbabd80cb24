import { expect, test } from "vitest";
import { oneAtATime } from "./answer";

test("of the questions that wait for a slow one, only the last is asked", async () => {
  const inTurn = oneAtATime<string>();
  let fail = () => {};
  const failure = new Promise<string>((_, reject) => {
    fail = reject;
  });
  const slow = inTurn(() => failure).catch(() => "failed");
  await Promise.resolve();
  const waiting = ["passed over", "last"].map((answer) => inTurn(async () => answer));
  fail();
  expect(await Promise.all([slow, ...waiting])).toEqual(["failed", null, "last"]);
});
