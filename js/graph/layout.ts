/** Runs layouts in a worker whose code only the graph view carries. */

export interface Point {
  x: number;
  y: number;
}

export interface Box extends Point {
  width: number;
  height: number;
}

export interface LayoutRequest {
  items: { id: number; parent: number; width: number; height: number }[];
  links: { source: number; target: number }[];
}

export interface Layout {
  boxes: Map<number, Box>;
  /** In the order of the links. */
  routes: Point[][];
}

export class Layouter {
  private worker: Worker | null = null;
  private isBusy = false;

  constructor(
    private readonly code: string,
    lifetime: AbortSignal,
  ) {
    lifetime.addEventListener("abort", () => this.stop());
  }

  /** A newer request stops this one, whose promise then never settles. */
  layOut(request: LayoutRequest): Promise<Layout> {
    if (this.isBusy) this.stop();
    const worker = this.worker ?? start(this.code);
    [this.worker, this.isBusy] = [worker, true];
    return new Promise((resolve, reject) => {
      worker.onmessage = ({ data }) => {
        this.isBusy = false;
        resolve(data);
      };
      worker.onerror = (event) => {
        event.preventDefault();
        reject(new Error(event.message));
      };
      worker.postMessage(request);
    });
  }

  private stop(): void {
    this.worker?.terminate();
    this.worker = null;
  }
}

function start(code: string): Worker {
  const url = URL.createObjectURL(new Blob([code], { type: "text/javascript" }));
  const worker = new Worker(url);
  URL.revokeObjectURL(url);
  return worker;
}

export function bounds(boxes: Iterable<Box>): Box {
  const all = [...boxes];
  const [x, y] = [Math.min(...all.map((b) => b.x)), Math.min(...all.map((b) => b.y))];
  const right = Math.max(...all.map((box) => box.x + box.width));
  const bottom = Math.max(...all.map((box) => box.y + box.height));
  return { x, y, width: right - x, height: bottom - y };
}

/** A smooth path that touches the ends of a route and bends near its other points. */
export function curve(route: Point[]): string {
  const at = ({ x, y }: Point) => `${x.toFixed(1)},${y.toFixed(1)}`;
  const bends = route.slice(1, -1).map((point, index) => {
    const next = route[index + 2];
    const isLast = index === route.length - 3;
    const end = isLast ? next : { x: (point.x + next.x) / 2, y: (point.y + next.y) / 2 };
    return `Q${at(point)} ${at(end)}`;
  });
  return `M${at(route[0])}${bends.join("") || `L${at(route[1])}`}`;
}
