import { expect, test } from "vitest";
import { rowNames } from "./row-names";

const kernel = (functor: string) =>
  `void at::native::vectorized_elementwise_kernel<4, at::native::BinaryFunctor<float, ${functor}> >()`;

test.each([
  [
    ["autograd::engine::evaluate_function: MulBackward0", "MulBackward0"],
    ["MulBackward0 (autograd engine)", "MulBackward0"],
  ],
  [
    ["c10d::allreduce_", "hccl::allreduce_", "c10d::barrier"],
    ["c10d::allreduce_", "hccl::allreduce_", "barrier"],
  ],
  [
    [kernel("Mul"), kernel("Div")],
    ["vectorized_elementwise_kernel<…Mul> >()", "vectorized_elementwise_kernel<…Div> >()"],
  ],
  [
    ["same", "same"],
    ["same", "(2) same"],
  ],
])("%j read as %j", (labels, names) => {
  expect(rowNames(labels)).toEqual(names);
});
