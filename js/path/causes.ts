/** The causes of `replay/path.py`. `views/path/snapshot.py` has the same colours. */

export const CAUSES: Record<string, { color: string; meaning: string }> = {
  host: { color: "var(--npl-path-host)", meaning: "The host is working" },
  compute: { color: "var(--npl-compute)", meaning: "A kernel is running" },
  communication: { color: "var(--npl-communication)", meaning: "A collective is running" },
  copy: { color: "var(--npl-path-copy)", meaning: "A copy is running" },
  launch: { color: "var(--npl-muted)", meaning: "Work passes to another thread or stream" },
  unexplained: { color: "var(--npl-line)", meaning: "Nothing that was recorded explains it" },
};
