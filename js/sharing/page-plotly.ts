/** Stands for plotly.js in the page's bundle. A page loads the basic or the full one before it. */

export default (globalThis as { Plotly?: unknown }).Plotly;
