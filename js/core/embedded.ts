/** A profile inside a view of something else. `views/core/embedded.py` answers. */

import type { Questions, Source } from "./source";

export function embeddedSource(outer: Source, name: string): Source {
  return (
    outer.within?.(name) ?? {
      hasKernel: outer.hasKernel,
      trouble: outer.trouble,
      ask: <Q extends keyof Questions>(question: Q, args: Questions[Q][0]) =>
        outer.ask(`${name}/${question}` as Q, args),
    }
  );
}
