/** Numbers and names as people read them. */

const UNITS = [
  { ns: 1e9, name: "s" },
  { ns: 1e6, name: "ms" },
  { ns: 1e3, name: "µs" },
  { ns: 1, name: "ns" },
];

export const UNKNOWN = "–";

export function unitFor(ns: number): { ns: number; name: string } {
  return UNITS.find((unit) => Math.abs(ns) >= unit.ns) ?? UNITS[UNITS.length - 1];
}

/** Three significant digits. NaN is unknown. */
export function formatDuration(ns: number): string {
  if (Number.isNaN(ns)) return UNKNOWN;
  const unit = unitFor(Number(ns.toPrecision(3)));
  const value = ns / unit.ns;
  const isWhole = unit.ns === 1 || Math.abs(value) >= 99.95;
  return `${isWhole ? formatCount(Math.round(value)) : value.toPrecision(3)} ${unit.name}`;
}

/** As many decimals as tell apart two times `stepNs` apart, in groups of three. */
export function formatTime(ns: number, stepNs = 1, unit = unitFor(ns)): string {
  const decimals = Math.max(0, Math.ceil(Math.log10(unit.ns / stepNs) - 1e-9));
  const [whole, fraction] = (ns / unit.ns).toFixed(decimals).split(".");
  const grouped = fraction?.replace(/(\d{3})(?=\d)/g, "$1\u202f");
  return `${whole}${grouped ? `.${grouped}` : ""} ${unit.name}`;
}

const counts = new Intl.NumberFormat("en-US");

export function formatCount(count: number): string {
  return counts.format(count);
}

export function formatShare(share: number): string {
  return Number.isFinite(share) ? `${(share * 100).toFixed(1)}%` : UNKNOWN;
}

export function byteUnitFor(bytes: number): { bytes: number; name: string } {
  const power = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), 4);
  return { bytes: 1024 ** power, name: ["B", "KiB", "MiB", "GiB", "TiB"][power] };
}

export function formatBytes(bytes: number): string {
  const unit = byteUnitFor(bytes);
  return `${Number((bytes / unit.bytes).toPrecision(4))} ${unit.name}`;
}

/** A counter's value. Only those of the "Memory" process have a known unit. */
export function formatAmount(value: number, process: string): string {
  return process === "Memory"
    ? formatBytes(value)
    : formatCount(Math.abs(value) < 1000 ? value : Math.round(value));
}

export function plural(count: number, noun: string, nouns = `${noun}s`): string {
  return `${formatCount(count)} ${count === 1 ? noun : nouns}`;
}

/** `torch_npu.npu_silu / torch_npu.contrib.module.SiLU` as `npu_silu`. */
export function shortApi(api: string): string {
  return api.split(" / ")[0].replace(/^torch_npu\./, "");
}

export function baseName(path: string): string {
  return path.slice(path.lastIndexOf("/") + 1);
}

/** Leads the name of the slice around each backward op, which is otherwise named as that op. */
const AUTOGRAD_WRAPPER = "autograd::engine::evaluate_function: ";

/** A slice's name without the namespaces and folders that many names share. */
export function shortName(name: string): string {
  return name
    .replace(AUTOGRAD_WRAPPER, "")
    .replace(/^aclnn(?=[A-Z])/, "")
    .replace(/^(?:nn\.Module: |AscendCL@|void )/, "")
    .replace(/^(?:(?:\w+|\(anonymous namespace\))::)+/, "")
    .replace(/^\S*\/(?=[^/]*\(\d+\): )/, "");
}

/** For tables, where there is room for the names that people search their code and logs for. */
export function listName(name: string): string {
  if (name.startsWith(AUTOGRAD_WRAPPER)) return `${shortName(name)} (autograd engine)`;
  return /^(?:aten::|aclnn)/.test(name) ? name : shortName(name);
}
