import { encode } from "@msgpack/msgpack";
import { expect, test, vi } from "vitest";
import { KernelSource } from "./kernel-source";

test("an unanswered request is sent again, until its answer comes", async () => {
  vi.useFakeTimers();
  const model = { on: vi.fn(), off: vi.fn(), send: vi.fn() };
  const source = new KernelSource(model, new AbortController().signal);
  const answer = source.ask("code", { grouping: "ops/name", id: 1 });
  vi.advanceTimersByTime(6_000);
  expect(model.send).toHaveBeenCalledTimes(2);
  expect(source.trouble.value).toContain("busy");

  model.on.mock.calls[0][1]({ id: model.send.mock.calls[1][0].id }, [encode(7)]);
  vi.advanceTimersByTime(60_000);
  expect([await answer, source.trouble.value]).toEqual([7, null]);
  expect(model.send).toHaveBeenCalledTimes(2);
});

test("a question that is under way is neither sent again nor called slow", async () => {
  vi.useFakeTimers();
  const model = { on: vi.fn(), off: vi.fn(), send: vi.fn() };
  const source = new KernelSource(model, new AbortController().signal);
  const answer = source.ask("advice", {});
  const [reply, { id }] = [model.on.mock.calls[0][1], model.send.mock.calls[0][0]];
  reply({ id, isUnderWay: true }, []);
  vi.advanceTimersByTime(60_000);
  expect([model.send.mock.calls.length, source.trouble.value]).toEqual([1, null]);
  reply({ id }, [encode(7)]);
  expect(await answer).toBe(7);
});

test("a restarted kernel is reported at once, with no promise of an answer", async () => {
  const send = () => {
    throw new Error("Cannot send");
  };
  const source = new KernelSource({ on() {}, off() {}, send }, new AbortController().signal);
  await expect(source.ask("memory", {})).rejects.toThrow();
  expect(source.trouble.value).toContain("Run the cell again");
});

test("a failure stays on show until the same question is answered", async () => {
  const model = { on: vi.fn(), off: vi.fn(), send: vi.fn() };
  const source = new KernelSource(model, new AbortController().signal);
  const answer = (question: "memory" | "advice", error?: string) => {
    const asked = source.ask(question, {}).catch(() => null);
    model.on.mock.calls[0][1]({ id: model.send.mock.lastCall?.[0].id, error }, [encode(7)]);
    return asked;
  };
  await answer("memory", "KeyError");
  await answer("advice");
  expect(source.trouble.value).toContain("KeyError");
  await answer("memory");
  expect(source.trouble.value).toBeNull();
});
